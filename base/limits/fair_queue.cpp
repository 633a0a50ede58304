#include "base/limits/fair_queue.hpp"

#include <utility>

namespace rollcall {

Handle FairQueue::add(const Address& client, Job job) {
  const auto added = std::make_shared<Job>(std::move(job));
  auto& jobs = waiting_[client];
  if (jobs.empty()) turns_.push_back(client);
  jobs.insert(added->is_urgent ? jobs.begin() : jobs.end(), added);
  run_next();
  return added;
}

void FairQueue::run_next() {
  while (!is_busy_ && !turns_.empty()) {
    const Address client = turns_.front();
    turns_.pop_front();
    auto& jobs = waiting_.at(client);
    std::shared_ptr<Job> job;
    for (; !job && !jobs.empty(); jobs.pop_front()) job = jobs.front().lock();
    if (jobs.empty()) {
      waiting_.erase(client);
    } else {
      turns_.push_back(client);
    }
    if (job) run(job);
  }
}

void FairQueue::run(const std::shared_ptr<Job>& job) {
  is_busy_ = true;
  const auto finish = [this, queue = std::weak_ptr(lifetime_), weak = std::weak_ptr(job)] {
    if (queue.expired()) return;
    is_busy_ = false;
    run_next();
    if (const auto wanted = weak.lock()) wanted->done();
  };
  job->thread.post([&home = home_, work = std::move(job->work), finish] {
    work();
    home.post(finish);
  });
}

}  // namespace rollcall
