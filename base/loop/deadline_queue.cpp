#include "base/loop/deadline_queue.hpp"

#include <algorithm>
#include <utility>

namespace rollcall {

void DeadlineQueue::set(Deadline& deadline, Duration delay, Scheduler::Task task) {
  deadline.cancel();
  deadline.due_ = scheduler_.now() + delay;
  deadline.task_ = std::move(task);
  const auto earlier = std::find_if(deadlines_.rbegin(), deadlines_.rend(),
                                    [&](const Deadline& other) { return other.due_ <= deadline.due_; });
  deadlines_.insert(earlier.base(), deadline);
  if (deadline.due_ < timer_due_) start_timer();
}

void DeadlineQueue::start_timer() {
  timer_due_ = deadlines_.empty() ? Instant::max() : deadlines_.front().due_;
  if (!deadlines_.empty())
    timer_ = scheduler_.after(std::max<Duration>(timer_due_ - scheduler_.now(), 0s), [this] { on_timer(); });
}

void DeadlineQueue::on_timer() {
  if (deadlines_.empty() || deadlines_.front().due_ > scheduler_.now()) return start_timer();
  const Scheduler::Task task = std::move(deadlines_.front().task_);
  deadlines_.pop_front();
  start_timer();
  task();
}

}  // namespace rollcall
