#pragma once

#include <functional>
#include <memory>

#include "base/time.hpp"

namespace rollcall {

/// Keeps a timer, request or watch alive. Dropping the handle cancels it, and none of its callbacks runs afterwards.
using Handle = std::shared_ptr<void>;

/// A clock and one thread's task queue. Tests use SimulatedScheduler instead of the real one.
class Scheduler {
 public:
  using Task = std::function<void()>;

  virtual ~Scheduler() = default;

  virtual Instant now() const = 0;
  virtual WallTime wall_time() const = 0;
  /// Runs `task` soon. Any thread may call this.
  virtual void post(Task task) = 0;
  /// Like post(), for tasks that come in bursts. The target thread may not be woken until the caller has finished its
  /// current work, because waking it for each task would cost more than the tasks themselves.
  virtual void post_in_batch(Task task) { post(std::move(task)); }
  /// Runs `task` at once if the caller is on this scheduler's thread, and otherwise as post_in_batch() does.
  virtual void dispatch(Task task) { post_in_batch(std::move(task)); }
  [[nodiscard]] virtual Handle after(Duration delay, Task task) = 0;

  /// Runs `task` after each `interval`. The task must not drop the handle.
  [[nodiscard]] Handle every(Duration interval, Task task) {
    auto timer = std::make_shared<Handle>();
    repeat(*timer, interval, std::move(task));
    return timer;
  }

 private:
  void repeat(Handle& timer, Duration interval, Task task) {
    timer = after(interval, [this, &timer, interval, task = std::move(task)] {
      task();
      repeat(timer, interval, task);
    });
  }
};

/// Returns a pointer to `object` that destroys it on `scheduler`, whichever thread drops the last reference. The
/// scheduler must outlive the object.
template <typename T>
std::shared_ptr<T> destroy_on(Scheduler& scheduler, std::shared_ptr<T> object) {
  T* const pointer = object.get();
  return {pointer,
          [&scheduler, owner = std::move(object)](T*) mutable { scheduler.post([last = std::move(owner)] {}); }};
}

}  // namespace rollcall
