#pragma once

#include <list>
#include <memory>
#include <string>

#include "base/limits/fair_queue.hpp"
#include "base/log/log.hpp"
#include "base/net/acceptor.hpp"
#include "base/net/connection_table.hpp"
#include "base/tls/server.hpp"
#include "plugins/dnstap/frame_streams.hpp"

namespace rollcall::dns {

/// Accepts connections from dnstap collectors and sends every frame to each of them, on a thread of its own. A slow
/// collector loses frames, and does not delay the others.
class FrameListener {
 public:
  FrameListener(TapEndpoint endpoint, std::unique_ptr<FrameQueue> queue, Log log);
  ~FrameListener();

  /// Starts listening, and retries until the endpoint is free. `tls` is empty for plain text. Later calls only replace
  /// `tls`.
  void start(TlsServerSource tls);
  FrameQueue& queue() { return *queue_; }

 private:
  class Collector;

  void listen();
  void admit(FileDescriptor socket, const Address& peer);
  bool evict_unfinished_handshake();
  void distribute();

  TapEndpoint endpoint_;
  std::unique_ptr<FrameQueue> queue_;
  Log log_;
  bool is_started_ = false;
  EventLoop loop_{EventLoop::Locking::off};
  FairQueue handshakes_{loop_};
  TlsServerSource tls_;
  RepeatFilter logged_errors_;
  ConnectionTable connections_{loop_, {.idle_timeout = 5s}};
  std::list<std::shared_ptr<Collector>> collectors_;
  std::string batch_;
  std::shared_ptr<Listener> acceptor_;
  Handle retry_;
  Handle ticks_;
};

}  // namespace rollcall::dns
