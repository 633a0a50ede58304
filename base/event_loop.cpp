#include "base/event_loop.hpp"

#include <pthread.h>
#include <sys/eventfd.h>

#include <future>
#include <mutex>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/error.hpp"

namespace rollcall {

namespace asio = boost::asio;

/// Takes tasks from other threads, so that the context itself needs no locks.
class EventLoop::Inbox {
 public:
  explicit Inbox(asio::io_context& context) : number_(open_eventfd()), wakeup_(context, number_) { await_tasks(); }

  void add(Task task) {
    std::unique_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    const bool is_first = tasks_.size() == 1;
    lock.unlock();
    if (is_first) ::eventfd_write(number_, 1);
  }

 private:
  static int open_eventfd() {
    const int number = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (number < 0) throw_errno("eventfd");
    return number;
  }

  void await_tasks() {
    wakeup_.async_read_some(asio::buffer(&wakeup_count_, sizeof wakeup_count_),
                            [this](boost::system::error_code, size_t) {
                              std::unique_lock lock(mutex_);
                              std::vector<Task> due = std::exchange(tasks_, {});
                              lock.unlock();
                              for (Task& task : due) std::exchange(task, nullptr)();
                              await_tasks();
                            });
  }

  int number_;
  asio::posix::stream_descriptor wakeup_;
  eventfd_t wakeup_count_ = 0;
  std::mutex mutex_;
  std::vector<Task> tasks_;
};

EventLoop::EventLoop(Locking locking)
    : context_(std::make_unique<asio::io_context>(locking == Locking::on ? 1 : BOOST_ASIO_CONCURRENCY_HINT_UNSAFE)),
      inbox_(std::make_unique<Inbox>(*context_)) {}

EventLoop::~EventLoop() {
  stop();
}

Instant EventLoop::now() const {
  return std::chrono::steady_clock::now();
}

WallTime EventLoop::wall_time() const {
  return std::chrono::system_clock::now();
}

void EventLoop::post(Task task) {
  inbox_->add(std::move(task));
}

Handle EventLoop::after(Duration delay, Task task) {
  auto timer = std::make_shared<asio::steady_timer>(*context_, delay);
  // Cancelling cannot recall a timer that has already fired, so what counts is whether the handle still lives.
  timer->async_wait([handle = std::weak_ptr(timer), task = std::move(task)](boost::system::error_code) {
    if (!handle.expired()) task();
  });
  return timer;
}

void EventLoop::run() {
  context_->restart();
  context_->run();
}

void EventLoop::start(const std::string& thread_name) {
  thread_ = std::thread([this, thread_name] {
    ::pthread_setname_np(::pthread_self(), thread_name.c_str());
    run();
  });
}

void EventLoop::stop() {
  post([this] { context_->stop(); });
  if (thread_.joinable()) thread_.join();
}

void EventLoop::call(const Task& task) {
  const auto job = std::make_shared<std::packaged_task<void()>>(task);
  auto done = job->get_future();
  post([job] { (*job)(); });
  done.get();
}

}  // namespace rollcall
