#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "base/log/log.hpp"
#include "base/tls/client.hpp"
#include "plugins/dnstap/frame_streams.hpp"

namespace rollcall::dns {

/// Connects to a dnstap collector and sends it frames, on a thread of its own. Frames that the collector does not read
/// in time are dropped, so queries never wait for it.
class FrameSender {
 public:
  /// `tls` is null for plain text.
  FrameSender(TapEndpoint collector, std::shared_ptr<boost::asio::ssl::context> tls, std::unique_ptr<FrameQueue> queue,
              Log log)
      : collector_(std::move(collector)), tls_(std::move(tls)), queue_(std::move(queue)), log_(std::move(log)) {}
  /// Sends the queued frames, unless the collector takes more than a second or two to read them.
  ~FrameSender();

  void start();
  FrameQueue& queue() { return *queue_; }

 private:
  class Stream;

  void run();
  /// Returns when it is told to stop, and throws if the collector fails.
  void send_until_stopped(Stream& stream);
  bool is_stopped_within(Duration wait);

  TapEndpoint collector_;
  std::shared_ptr<boost::asio::ssl::context> tls_;
  std::unique_ptr<FrameQueue> queue_;
  Log log_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace rollcall::dns
