#include "base/log/log_queue.hpp"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

#include "base/log/byte_ring.hpp"
#include "base/log/log_record.hpp"
#include "base/time.hpp"

namespace rollcall {
namespace {

/// Limits the queued lines that do not come through a lane. The writer thread may hold as much again while it writes.
constexpr size_t max_queued_bytes = 1 << 20;
/// A write blocks until the reader has taken all of it. Small writes let us tell a slow reader from a stuck one.
constexpr size_t max_write_size = 32 << 10;
constexpr Duration flush_timeout = 1s;
/// After each write the writer waits this long for more lines, because waking it costs more than answering a query.
constexpr Duration gathering_time = 5ms;

}  // namespace

class LogQueue::State {
 public:
  State(int descriptor, Log::Format format) : descriptor_(descriptor), format_(format) {}

  Log::Format format() const { return format_; }

  void add(Log::Level level, std::string_view message) {
    const std::string line = format_log_record(format_, level, message, std::chrono::system_clock::now());
    std::unique_lock lock(mutex_);
    if (queued_.size() >= max_queued_bytes) return note_drop();
    queued_ += line;
    lock.unlock();
    wake_writer();
  }

  Log::Lane& lane(size_t index) {
    const std::lock_guard lock(mutex_);
    while (lanes_.size() <= index) lanes_.emplace_back(*this);
    return lanes_[index];
  }

  void write_until_closed() {
    std::string lines;
    std::vector<ByteRing*> rings;
    for (bool is_last_round = false; !is_last_round;) {
      std::unique_lock lock(mutex_);
      if (!has_lines()) {
        is_writer_idle_ = true;
        if (!has_lines()) changed_.wait(lock, [this] { return closed_ || !is_writer_idle_; });
        is_writer_idle_ = false;
      }
      is_last_round = closed_;
      lines.swap(queued_);
      while (rings.size() < lanes_.size()) rings.push_back(&lanes_[rings.size()].ring);
      lock.unlock();

      const bool is_falling_behind = write_round(lines, rings) > ByteRing::capacity / 2;
      lines.clear();
      lock.lock();
      if (!is_falling_behind) changed_.wait_for(lock, gathering_time, [this] { return closed_; });
      finished_ = is_last_round;
    }
    changed_.notify_all();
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
  struct RingLane final : Log::Lane {
    explicit RingLane(State& owner) : state(owner) {}
    void push(std::string_view line) override {
      if (!ring.push(line)) state.note_drop();
      state.wake_writer();
    }

    State& state;
    ByteRing ring;
  };

  void note_drop() {
    ++dropped_;
    ++unreported_drops_;
  }

  /// Under load the writer is never idle, so this costs only one atomic load.
  void wake_writer() {
    if (!is_writer_idle_) return;
    {
      const std::lock_guard lock(mutex_);
      is_writer_idle_ = false;
    }
    changed_.notify_all();
  }

  bool has_lines() const {
    return !queued_.empty() || unreported_drops_ > 0 ||
           std::ranges::any_of(lanes_, [](const RingLane& each) { return !each.ring.peek()[0].empty(); });
  }

  /// Returns the number of bytes that the fullest ring held.
  size_t write_round(std::string_view lines, const std::vector<ByteRing*>& rings) {
    write_all(lines);
    size_t most = 0;
    for (ByteRing* ring : rings) {
      const auto parts = ring->peek();
      most = std::max(most, parts[0].size() + parts[1].size());
      for (const std::string_view part : parts) {
        write_all(part);
        ring->pop(part.size());
      }
    }
    if (const uint64_t count = unreported_drops_.exchange(0); count > 0) {
      const auto notice = fmt::format("{} lines were dropped here, since the log was not read fast enough", count);
      write_all(format_log_record(format_, Log::Level::warning, notice, std::chrono::system_clock::now()));
    }
    return most;
  }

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
  Log::Format format_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string queued_;
  std::deque<RingLane> lanes_;
  std::atomic<uint64_t> unreported_drops_{0};
  std::atomic<bool> is_writer_idle_{false};
  bool closed_ = false;
  bool finished_ = false;
  std::atomic<uint64_t> dropped_{0};
  std::atomic<uint64_t> writes_{0};
};

LogQueue::LogQueue(int descriptor, Log::Format format)
    : state_(std::make_shared<State>(descriptor, format)), writer_([state = state_] {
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
  return Log([state = state_](Log::Level level, std::string_view message) { state->add(level, message); },
             state_->format(),
             [state = state_](size_t index) { return std::shared_ptr<Log::Lane>(state, &state->lane(index)); });
}

uint64_t LogQueue::dropped_lines() const {
  return state_->dropped();
}

}  // namespace rollcall
