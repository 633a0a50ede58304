#pragma once

#include <string>
#include <thread>
#include <vector>

#include "base/loop/scheduler.hpp"

namespace boost::asio {
class io_context;
}

namespace rollcall {

/// The real Scheduler: an Asio context that one thread runs.
class EventLoop final : public Scheduler {
 public:
  /// Asio's own locks are needed only for its signal sets. Query workers do without.
  enum class Locking { on, off };

  explicit EventLoop(Locking locking = Locking::on);
  ~EventLoop() override;

  Instant now() const override;
  WallTime wall_time() const override;
  void post(Task task) override;
  void post_in_batch(Task task) override;
  Handle after(Duration delay, Task task) override;

  boost::asio::io_context& context() { return *context_; }

  /// Runs on the calling thread until stop().
  void run();
  /// Runs on a thread of its own until stop().
  void start(const std::string& thread_name);
  /// Also waits for the loop's own thread, if it has one. The owner of objects that the loop calls into stops it
  /// before destroying them.
  void stop();
  /// From another thread: runs `task` on the loop, waits for it, and rethrows what it throws.
  void call(const Task& task);

 private:
  class Doorbell;
  class Inbox;

  /// The loop that the calling thread is running, if any.
  static EventLoop*& current();
  void ring_soon(const std::shared_ptr<Doorbell>& doorbell);

  std::unique_ptr<boost::asio::io_context> context_;
  std::unique_ptr<Inbox> inbox_;
  /// Those of the loops that this one has given tasks, and has yet to wake.
  std::vector<std::shared_ptr<Doorbell>> to_ring_;
  std::thread thread_;
};

}  // namespace rollcall
