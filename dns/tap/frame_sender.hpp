#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/counter.hpp"
#include "base/descriptor.hpp"
#include "base/log.hpp"

namespace rollcall::dns {

/// Sends frames to a dnstap collector by the Frame Streams protocol, from a thread of its own. What the collector does
/// not take in time is dropped, so nobody waits for it.
class FrameSender {
 public:
  struct Target {
    /// A Unix socket's path, or with a port a host.
    std::string address;
    uint16_t port = 0;
    size_t queue_bytes = 4 << 20;
  };

  FrameSender(Target target, std::shared_ptr<std::atomic<uint64_t>> dropped, Log log)
      : target_(std::move(target)), dropped_(std::move(dropped)), log_(std::move(log)) {}
  ~FrameSender() { stop(); }

  void start();
  /// Sends what is queued, if the collector takes it within a second or two.
  void stop();
  /// Any thread may call this.
  void send(std::string_view payload);

 private:
  void run();
  Descriptor connect() const;
  /// Returns when it is told to stop, and throws if the collector fails.
  void send_until_stopped(const Descriptor& socket);

  Target target_;
  std::shared_ptr<std::atomic<uint64_t>> dropped_;
  Log log_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::string queue_;
  uint64_t queued_frames_ = 0;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace rollcall::dns
