#pragma once

#include <map>

#include "base/log.hpp"
#include "base/scheduler.hpp"

namespace rollcall::test {

/// Time passes only when a test says so.
class SimulatedScheduler final : public Scheduler {
 public:
  Instant now() const override { return Instant(elapsed_); }
  WallTime wall_time() const override { return time_from_unix(1'800'000'000) + elapsed_; }

  void post(Task task) override { queue_.emplace(elapsed_, std::move(task)); }
  Handle after(Duration delay, Task task) override {
    const auto handle = std::make_shared<int>();
    queue_.emplace(elapsed_ + std::max(delay, Duration()), [alive = std::weak_ptr(handle), task = std::move(task)] {
      if (!alive.expired()) task();
    });
    return handle;
  }

  /// Runs all that falls due within `span`, and calls `after_each` between tasks.
  void advance(Duration span = {}, const Task& after_each = {}) {
    const Duration end = elapsed_ + span;
    while (!queue_.empty() && queue_.begin()->first <= end) {
      const auto next = queue_.extract(queue_.begin());
      elapsed_ = next.key();
      next.mapped()();
      if (after_each) after_each();
    }
    elapsed_ = end;
  }

 private:
  Duration elapsed_ = 1h;
  std::multimap<Duration, Task> queue_;
};

/// A Log that keeps its lines.
struct RecordedLog {
  std::string text;
  Log log{[this](Log::Level, std::string_view line) { text.append(line).append("\n"); }};
};

}  // namespace rollcall::test
