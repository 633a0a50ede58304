#pragma once

#include <memory>

#include "base/net/accepted_connection.hpp"
#include "dns/subscription/replica/subscribers.hpp"

namespace rollcall::dns {

/// One worker's connections from subscribed node caches. They have a ConnectionTable of their own, so that ordinary
/// TCP clients can neither evict them nor use up their memory.
class SubscriptionServer {
 public:
  /// Watches the first messages of an ordinary TCP connection for a subscription's handshake.
  class Handshake {
   public:
    /// `server` is null if the connection may not subscribe.
    explicit Handshake(SubscriptionServer* server) : server_(server) {}

    /// Returns whether `message` was part of a handshake, and if so answers it. Once the handshake has succeeded, the
    /// SubscriptionServer takes the socket, and `connection` is closed.
    bool handle(std::string_view message, AcceptedConnection& connection, const SocketAddress& node,
                const std::shared_ptr<const Route>& route) {
      return server_ != nullptr && answer(message, connection, node, route);
    }

   private:
    bool answer(std::string_view message, AcceptedConnection& connection, const SocketAddress& node,
                const std::shared_ptr<const Route>& route);

    /// Null once no handshake can follow.
    SubscriptionServer* server_;
    ReplicaHandshake handshake_;
  };

  /// Beyond `max_unsent_bytes` in total, the slowest readers are disconnected, starting with those that lack the shared
  /// secret.
  SubscriptionServer(EventLoop& loop, Responder& responder, SubscriptionHub& hub, size_t workers,
                     size_t max_unsent_bytes);

  void invalidate(const Invalidation& invalidation, Instant changed_at) {
    subscribers_.invalidate(invalidation, changed_at);
  }

 private:
  class Connection;

  SubscriptionHub& hub_;
  Subscribers subscribers_;
  ConnectionTable connections_;
};

}  // namespace rollcall::dns
