#pragma once

#include <memory>

#include "base/limits/fair_queue.hpp"
#include "base/net/acceptor.hpp"
#include "base/net/connection_table.hpp"
#include "dns/pipeline/responder.hpp"
#include "dns/server/route.hpp"
#include "dns/server/subscription_server.hpp"

namespace rollcall::dns {

/// Without this bound the kernel would queue megabytes, charged to our cgroup, for each client that never reads.
constexpr int tcp_send_buffer_size = 64 << 10;

/// One worker's TCP listeners and connections (RFC 7766), with or without TLS. Clients may pipeline queries, and
/// replies may be sent out of order.
class TcpServer {
 public:
  /// A connection on which a node cache subscribes is handed to `subscriptions`, unless that is null.
  TcpServer(EventLoop& loop, Responder& responder, const ConnectionLimits& limits,
            SubscriptionServer* subscriptions = nullptr);

  /// Accepts connections on a listening socket until the result is dropped.
  [[nodiscard]] std::shared_ptr<Listener> listen(FileDescriptor socket, std::shared_ptr<const Route> route);

  size_t unsent_bytes() const { return connections_.buffered_bytes(); }
  /// Any thread may call this.
  size_t connections() const { return connections_.size(); }

 private:
  class Connection;

  void admit(FileDescriptor socket, const SocketAddress& client, const std::shared_ptr<const Route>& route);

  EventLoop& loop_;
  Responder& responder_;
  SubscriptionServer* subscriptions_;
  FairQueue handshake_queue_{loop_};
  /// The replies to the queries of one read are collected here, so that they leave in one write.
  std::unique_ptr<char[]> replies_;
  ConnectionTable connections_;
};

}  // namespace rollcall::dns
