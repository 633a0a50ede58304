#pragma once

#include <memory>

#include "base/loop/event_loop.hpp"
#include "base/net/acceptor.hpp"
#include "dns/pipeline/responder.hpp"
#include "dns/server/route.hpp"

namespace rollcall::dns {

/// One worker's UDP sockets, read and written in batches.
class UdpServer {
 public:
  UdpServer(EventLoop& loop, Responder& responder);
  ~UdpServer();

  /// Serves a bound socket until the result is dropped.
  [[nodiscard]] std::shared_ptr<Listener> listen(FileDescriptor socket, std::shared_ptr<const Route> route);

 private:
  struct Batch;
  class Socket;

  EventLoop& loop_;
  Responder& responder_;
  std::unique_ptr<Batch> batch_;
};

}  // namespace rollcall::dns
