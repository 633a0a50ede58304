#pragma once

#include <string>
#include <thread>
#include <vector>

#include "base/loop/scheduler.hpp"

namespace boost::asio {
class io_context;
}

namespace rollcall {

/// The production Scheduler: an Asio context that is run by one thread.
class EventLoop final : public Scheduler {
 public:
  /// Asio's internal locks are needed only for signal sets, so query workers turn them off.
  enum class Locking { on, off };

  explicit EventLoop(Locking locking = Locking::on);
  ~EventLoop() override;

  Instant now() const override;
  WallTime wall_time() const override;
  void post(Task task) override;
  void post_in_batch(Task task) override;
  void dispatch(Task task) override;
  Handle after(Duration delay, Task task) override;

  boost::asio::io_context& context() { return *context_; }

  /// Runs the loop on the calling thread until stop() is called.
  void run();
  /// Runs the loop on a new thread until stop() is called.
  void start(const std::string& thread_name);
  /// Stops the loop, and joins its thread if it has one. Call this before destroying objects that the loop's tasks use.
  void stop();
  /// Runs `task` on the loop, waits for it, and rethrows its exception. It must be called from another thread.
  void call(const Task& task);

 private:
  class Doorbell;
  class Inbox;

  /// Returns the loop that the calling thread is running, or null.
  static EventLoop*& current();
  void ring_soon(const std::shared_ptr<Doorbell>& doorbell);

  std::unique_ptr<boost::asio::io_context> context_;
  std::unique_ptr<Inbox> inbox_;
  /// The doorbells of the loops that this one has posted tasks to, but has not woken yet.
  std::vector<std::shared_ptr<Doorbell>> to_ring_;
  std::thread thread_;
};

}  // namespace rollcall
