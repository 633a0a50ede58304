#pragma once

#include <map>

#include "base/loop/scheduler.hpp"

namespace rollcall {

/// A scheduler whose clock moves only in advance(), which returns without waiting.
class SimulatedScheduler final : public Scheduler {
 public:
  explicit SimulatedScheduler(WallTime start = time_from_unix(1'800'003'600)) : start_(start) {}

  Instant now() const override { return Instant(1h + elapsed_); }
  WallTime wall_time() const override { return start_ + elapsed_; }

  void post(Task task) override { queue_.emplace(elapsed_, std::move(task)); }
  Handle after(Duration delay, Task task) override {
    auto handle = std::make_shared<int>();
    queue_.emplace(elapsed_ + std::max(delay, Duration()), [alive = std::weak_ptr(handle), task = std::move(task)] {
      if (!alive.expired()) task();
    });
    return handle;
  }

  /// Moves the clock forward by `span`, and runs every task that becomes due.
  void advance(Duration span = {}) {
    const Duration end = elapsed_ + span;
    while (!queue_.empty() && queue_.begin()->first <= end) {
      const auto next = queue_.extract(queue_.begin());
      elapsed_ = next.key();
      next.mapped()();
    }
    elapsed_ = end;
  }

  /// Drops every task, and with it whatever the task keeps alive.
  void clear() {
    while (!queue_.empty()) queue_.extract(queue_.begin());
  }

 private:
  WallTime start_;
  Duration elapsed_{};
  std::multimap<Duration, Task> queue_;
};

}  // namespace rollcall
