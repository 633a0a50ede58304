#pragma once

#include <list>
#include <memory>
#include <string>

#include "base/limits/fair_queue.hpp"
#include "base/log/log.hpp"
#include "base/net/acceptor.hpp"
#include "base/tls/server.hpp"
#include "plugins/dnstap/frame_streams.hpp"
#include "base/net/connection_table.hpp"

namespace rollcall::dns {

/// Lets dnstap collectors connect, and sends each of them every frame, from a thread of its own. One that is slow loses
/// frames, and delays no other.
class FrameListener {
 public:
  FrameListener(TapEndpoint endpoint, std::unique_ptr<FrameQueue> queue, Log log);
  ~FrameListener();

  /// Listens, as soon as the endpoint is free. `tls` is empty for plain text. A later call only replaces it.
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
  RepeatFilter complaints_;
  ConnectionTable connections_{loop_, {.idle_timeout = 5s}};
  std::list<std::shared_ptr<Collector>> collectors_;
  std::string batch_;
  std::shared_ptr<Listener> acceptor_;
  Handle retry_;
  Handle ticks_;
};

}  // namespace rollcall::dns
