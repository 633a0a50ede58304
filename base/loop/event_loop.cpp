#include "base/loop/event_loop.hpp"

#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/error.hpp"
#include "base/os/file_descriptor.hpp"

namespace rollcall {

namespace asio = boost::asio;

/// Wakes a loop through an eventfd. Any number of calls to ring() before the loop wakes cost one system call.
class EventLoop::Doorbell {
 public:
  Doorbell() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_) throw_errno("eventfd");
  }

  int descriptor() const { return event_.get(); }
  void ring() {
    if (!is_ringing_.exchange(true)) ::eventfd_write(event_.get(), 1);
  }
  void answer() { is_ringing_ = false; }

 private:
  FileDescriptor event_;
  std::atomic<bool> is_ringing_ = false;
};

/// Receives tasks from other threads, so that the Asio context itself needs no locks.
class EventLoop::Inbox {
 public:
  explicit Inbox(asio::io_context& context) : watch_(context, doorbell_->descriptor()) { await_tasks(); }
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox() { watch_.release(); }

  const std::shared_ptr<Doorbell>& doorbell() const { return doorbell_; }

  void add(Task task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }

  /// This loops because destroying a task may post another, for example through destroy_on().
  void discard_tasks() {
    while (!tasks_.empty()) std::exchange(tasks_, {}).clear();
  }

 private:
  void await_tasks() {
    watch_.async_read_some(asio::buffer(&rings_, sizeof rings_), [this](boost::system::error_code, size_t) {
      run_tasks();
      await_tasks();
    });
  }

  void run_tasks() {
    doorbell_->answer();
    std::vector<Task> due = std::move(spare_);
    std::unique_lock lock(mutex_);
    due.swap(tasks_);
    lock.unlock();
    for (Task& task : due) std::exchange(task, nullptr)();
    due.clear();
    spare_ = std::move(due);
  }

  std::shared_ptr<Doorbell> doorbell_ = std::make_shared<Doorbell>();
  asio::posix::stream_descriptor watch_;
  eventfd_t rings_ = 0;
  std::mutex mutex_;
  std::vector<Task> tasks_;
  /// An empty vector that is kept for its capacity.
  std::vector<Task> spare_;
};

EventLoop::EventLoop(Locking locking)
    : context_(std::make_unique<asio::io_context>(locking == Locking::on ? 1 : BOOST_ASIO_CONCURRENCY_HINT_UNSAFE)),
      inbox_(std::make_unique<Inbox>(*context_)) {}

EventLoop::~EventLoop() {
  stop();
  inbox_->discard_tasks();
}

Instant EventLoop::now() const {
  return std::chrono::steady_clock::now();
}

WallTime EventLoop::wall_time() const {
  return std::chrono::system_clock::now();
}

void EventLoop::post(Task task) {
  // We keep our own reference, because once the task is queued it may run and destroy this loop.
  const std::shared_ptr<Doorbell> doorbell = inbox_->doorbell();
  inbox_->add(std::move(task));
  doorbell->ring();
}

void EventLoop::post_in_batch(Task task) {
  if (current() == nullptr) return post(std::move(task));
  current()->ring_soon(inbox_->doorbell());
  inbox_->add(std::move(task));
}

void EventLoop::dispatch(Task task) {
  current() == this ? task() : post_in_batch(std::move(task));
}

EventLoop*& EventLoop::current() {
  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): each thread has its own, and only run() sets it
  thread_local EventLoop* loop = nullptr;
  return loop;
}

void EventLoop::ring_soon(const std::shared_ptr<Doorbell>& doorbell) {
  if (to_ring_.empty()) {
    asio::post(*context_, [this] {
      for (const auto& each : to_ring_) each->ring();
      to_ring_.clear();
    });
  }
  if (std::ranges::count(to_ring_, doorbell) == 0) to_ring_.push_back(doorbell);
}

Handle EventLoop::after(Duration delay, Task task) {
  auto timer = std::make_shared<asio::steady_timer>(*context_, delay);
  // Asio cannot cancel a timer that has already fired, so the callback checks whether the handle still exists.
  timer->async_wait([handle = std::weak_ptr(timer), task = std::move(task)](boost::system::error_code) {
    if (!handle.expired()) task();
  });
  return timer;
}

void EventLoop::run() {
  struct Running {
    EventLoop* outer;
    ~Running() { current() = outer; }
  };
  const Running running{std::exchange(current(), this)};
  // When loops are nested, the outer one cannot run until this one stops. So the wake-ups that it has deferred are sent
  // now.
  if (running.outer != nullptr) {
    for (const auto& doorbell : running.outer->to_ring_) doorbell->ring();
  }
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
