#include "base/log_queue.hpp"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "base/time.hpp"

namespace rollcall {
namespace {

/// This holds about 8000 lines of the query log. The writer may have as much again in hand.
constexpr size_t max_queued_bytes = 1 << 20;
/// A write blocks until all of it is taken, so small ones are needed to tell a slow reader from a stuck one.
constexpr size_t max_write_size = 16 << 10;
constexpr Duration flush_timeout = 1s;
/// After a write, lines gather for this long. Waking the writer costs more than a query.
constexpr Duration gathering_time = 2ms;

}  // namespace

class LogQueue::State {
 public:
  explicit State(int descriptor) : descriptor_(descriptor) {}

  void add(Log::Level level, std::string_view message) {
    static constexpr std::array<std::string_view, 4> prefixes{"[DEBUG] ", "[INFO] ", "[WARNING] ", "[ERROR] "};
    std::unique_lock lock(mutex_);
    if (queued_.size() >= max_queued_bytes) {
      ++dropped_;
      ++unreported_drops_;
      return;
    }
    const bool wakes_writer = std::exchange(is_writer_idle_, false);
    queued_.append(prefixes.at(static_cast<size_t>(level))).append(message).push_back('\n');
    lock.unlock();
    if (wakes_writer) changed_.notify_all();
  }

  void write_until_closed() {
    std::string lines;
    for (std::unique_lock lock(mutex_); !finished_; lock.lock()) {
      changed_.wait_for(lock, gathering_time, [this] { return closed_; });
      is_writer_idle_ = queued_.empty();
      changed_.wait(lock, [this] { return closed_ || !queued_.empty(); });
      if (queued_.empty()) {
        finished_ = true;
        changed_.notify_all();
      }
      lines.swap(queued_);
      if (const uint64_t count = std::exchange(unreported_drops_, 0); count > 0)
        lines += fmt::format("[WARNING] {} lines were dropped here, since the log was not read fast enough\n", count);
      lock.unlock();
      write_all(lines);
      lines.clear();
    }
  }

  /// Returns whether the writer has finished.
  bool close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
    for (uint64_t before = writes_; !changed_.wait_for(lock, flush_timeout, [this] { return finished_; });
         before = writes_) {
      if (writes_ == before) return false;
    }
    return true;
  }

  uint64_t dropped() const { return dropped_; }

 private:
  void write_all(std::string_view lines) {
    while (!lines.empty()) {
      const ssize_t size = ::write(descriptor_, lines.data(), std::min(lines.size(), max_write_size));
      if (size >= 0) {
        lines.remove_prefix(static_cast<size_t>(size));
        ++writes_;
      } else if (errno == EAGAIN) {
        pollfd room{descriptor_, POLLOUT, 0};
        ::poll(&room, 1, -1);
      } else if (errno != EINTR) {
        dropped_ += static_cast<uint64_t>(std::count(lines.begin(), lines.end(), '\n'));
        return;
      }
    }
  }

  int descriptor_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string queued_;
  uint64_t unreported_drops_ = 0;
  bool is_writer_idle_ = false;
  bool closed_ = false;
  bool finished_ = false;
  std::atomic<uint64_t> dropped_{0};
  std::atomic<uint64_t> writes_{0};
};

LogQueue::LogQueue(int descriptor)
    : state_(std::make_shared<State>(descriptor)), writer_([state = state_] {
        ::pthread_setname_np(::pthread_self(), "log");
        state->write_until_closed();
      }) {}

LogQueue::~LogQueue() {
  if (state_->close()) {
    writer_.join();
  } else {
    writer_.detach();
  }
}

Log LogQueue::log() const {
  return Log([state = state_](Log::Level level, std::string_view message) { state->add(level, message); });
}

uint64_t LogQueue::dropped_lines() const {
  return state_->dropped();
}

}  // namespace rollcall
