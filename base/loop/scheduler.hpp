#pragma once

#include <functional>
#include <memory>

#include "base/time.hpp"

namespace rollcall {

/// Keeps something going: a timer, a request, a watch. Once it is dropped no callback of that thing runs.
using Handle = std::shared_ptr<void>;

/// Time, and one thread's queue of work. Tests substitute a simulated one.
class Scheduler {
 public:
  using Task = std::function<void()>;

  virtual ~Scheduler() = default;

  virtual Instant now() const = 0;
  virtual WallTime wall_time() const = 0;
  /// Runs `task` soon. Any thread may call this.
  virtual void post(Task task) = 0;
  /// The same, for tasks that come in runs. The thread may be woken only once the caller has done the work at hand,
  /// since waking it for each would cost more than the tasks.
  virtual void post_in_batch(Task task) { post(std::move(task)); }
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

/// The same object, but whichever thread drops it last, it is destroyed on `scheduler`, which must outlive it.
template <typename T>
std::shared_ptr<T> destroy_on(Scheduler& scheduler, std::shared_ptr<T> object) {
  T* const pointer = object.get();
  return {pointer,
          [&scheduler, owner = std::move(object)](T*) mutable { scheduler.post([last = std::move(owner)] {}); }};
}

}  // namespace rollcall
