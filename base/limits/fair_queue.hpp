#pragma once

#include <deque>
#include <map>
#include <memory>

#include "base/loop/scheduler.hpp"
#include "base/net/address.hpp"

namespace rollcall {

/// Runs expensive jobs for clients on other threads, one job at a time. Clients take turns, so a flooding client delays
/// another's job by at most one job of its own. Only the thread of `home` may use the queue.
class FairQueue {
 public:
  struct Job {
    Scheduler& thread;
    /// Runs on `thread`. It may still run after the handle has been dropped, so it must own everything that it uses.
    Scheduler::Task work;
    /// Runs on the queue's own thread once `work` has finished.
    Scheduler::Task done;
    /// An urgent job runs before the same client's other jobs.
    bool is_urgent = false;
  };

  explicit FairQueue(Scheduler& home) : home_(home) {}
  FairQueue(const FairQueue&) = delete;
  FairQueue& operator=(const FairQueue&) = delete;

  [[nodiscard]] Handle add(const Address& client, Job job);

 private:
  void run_next();
  void run(const std::shared_ptr<Job>& job);

  Scheduler& home_;
  std::map<Address, std::deque<std::weak_ptr<Job>>> waiting_;
  /// The clients that have jobs waiting, in the order of their turns.
  std::deque<Address> turns_;
  bool is_busy_ = false;
  Handle lifetime_ = std::make_shared<char>();
};

}  // namespace rollcall
