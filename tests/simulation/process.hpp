#pragma once

#include <deque>
#include <memory>
#include <utility>

#include "base/loop/simulated_scheduler.hpp"

namespace rollcall::simulation {

/// The scheduler of one simulated process. All processes share one clock and one thread.
class Process final : public Scheduler {
 public:
  explicit Process(SimulatedScheduler& clock) : clock_(clock) {}

  Instant now() const override { return clock_.now(); }
  WallTime wall_time() const override { return clock_.wall_time(); }
  void post(Task task) override {
    if (!is_dead_) clock_.post([this, task = std::move(task)]() mutable { run(std::move(task)); });
  }
  Handle after(Duration delay, Task task) override {
    const auto timer = std::make_shared<Handle>();
    *timer = clock_.after(delay, [this, alive = std::weak_ptr(timer), task = std::move(task)] {
      run([alive, task] {
        if (!alive.expired()) task();
      });
    });
    return timer;
  }

  /// Like SIGSTOP: tasks that fall due wait for resume().
  void pause() { is_paused_ = true; }
  void resume() {
    is_paused_ = false;
    for (Task& task : std::exchange(overdue_, {})) run(std::move(task));
  }
  /// No task runs from now on.
  void kill() {
    is_dead_ = true;
    overdue_.clear();
  }
  bool is_dead() const { return is_dead_; }
  bool is_running() const { return !is_dead_ && !is_paused_; }

 private:
  void run(Task task) {
    if (is_dead_) return;
    if (is_paused_) return overdue_.push_back(std::move(task));
    task();
  }

  SimulatedScheduler& clock_;
  bool is_paused_ = false;
  bool is_dead_ = false;
  std::deque<Task> overdue_;
};

}  // namespace rollcall::simulation
