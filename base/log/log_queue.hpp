#pragma once

#include <memory>
#include <thread>

#include "base/log/log.hpp"

namespace rollcall {

/// Writes log records in CoreDNS's text or JSON format to a file descriptor. It has its own thread, so a slow reader
/// blocks no caller. The queue is bounded: lines that do not fit are dropped and counted.
class LogQueue {
 public:
  LogQueue(int descriptor, Log::Format format);
  LogQueue(const LogQueue&) = delete;
  LogQueue& operator=(const LogQueue&) = delete;
  /// Writes the remaining lines, but gives up if the reader takes nothing for a second.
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
