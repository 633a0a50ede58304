#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/net/address.hpp"
#include "base/time.hpp"

// The writer's side of the Frame Streams protocol, whichever end connects.
namespace rollcall::dns {

enum class FrameControl : uint32_t { accept = 1, start = 2, stop = 3, ready = 4 };
std::string control_frame(FrameControl type);

/// The number of bytes of a control frame that are needed to read its type.
constexpr size_t control_frame_head_size = 12;
bool is_accept_frame(std::string_view head);

struct TapEndpoint {
  /// A host name or address if `port` is set, and otherwise the path of a Unix socket.
  std::string address;
  uint16_t port = 0;

  bool is_local() const { return port == 0; }
  /// Looks up the host, which may block. Throws if it has no address.
  SocketAddress resolve() const;
};

/// Carries frames from the workers to the thread that sends them. Frames that do not fit are dropped and counted.
class FrameQueue {
 public:
  /// The queue is emptied on a timer, which saves the workers a system call for each frame.
  static constexpr Duration interval = 20ms;

  FrameQueue(size_t capacity, std::shared_ptr<std::atomic<uint64_t>> dropped)
      : capacity_(capacity), dropped_(std::move(dropped)) {}

  void add(std::string_view payload);
  /// Moves the queued frames into `batch`, and returns their number.
  uint64_t take(std::string& batch);
  void count_dropped(uint64_t frames) { *dropped_ += frames; }
  size_t capacity() const { return capacity_; }

 private:
  size_t capacity_;
  std::shared_ptr<std::atomic<uint64_t>> dropped_;
  std::mutex mutex_;
  std::string bytes_;
  uint64_t frames_ = 0;
};

}  // namespace rollcall::dns
