#pragma once

#include <deque>
#include <map>
#include <memory>

#include "base/loop/scheduler.hpp"
#include "base/net/address.hpp"

namespace rollcall {

/// Has other threads do costly work for clients, one job at a time. Clients take turns, so a flood from one delays each
/// job of another by only one of its own. It belongs to the thread of `home`.
class FairQueue {
 public:
  struct Job {
    Scheduler& thread;
    /// Runs on `thread`, perhaps after the handle is dropped, so it must own what it uses.
    Scheduler::Task work;
    /// Runs at home.
    Scheduler::Task done;
    /// Goes before the same client's other jobs.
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
  /// Each key of `waiting_`, once.
  std::deque<Address> turns_;
  bool is_busy_ = false;
  Handle lifetime_ = std::make_shared<char>();
};

}  // namespace rollcall
