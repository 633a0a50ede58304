#pragma once

#include <memory>
#include <thread>

#include "base/log/log.hpp"

namespace rollcall {

/// Writes CoreDNS's `[LEVEL] text` lines, or its JSON records, to a descriptor, from a thread of its own, so that
/// nobody waits for a slow reader. The queue is bounded. Lines that do not fit are dropped and counted.
class LogQueue {
 public:
  LogQueue(int descriptor, Log::Format format);
  LogQueue(const LogQueue&) = delete;
  LogQueue& operator=(const LogQueue&) = delete;
  /// Writes what is left, but gives up on a reader that takes nothing for a second.
  ~LogQueue();

  /// The result may outlive the queue.
  Log log() const;
  uint64_t dropped_lines() const;

 private:
  class State;

  std::shared_ptr<State> state_;
  std::thread writer_;
};

}  // namespace rollcall
