#pragma once

#include <list>
#include <memory>

#include "base/limits/client_shares.hpp"
#include "base/limits/fair_queue.hpp"
#include "base/loop/event_loop.hpp"
#include "base/metrics/counter.hpp"
#include "base/net/acceptor.hpp"
#include "dns/pipeline/responder.hpp"
#include "dns/server/route.hpp"
#include "dns/server/subscription_server.hpp"

namespace rollcall::dns {

/// Each worker has these limits to itself.
struct TcpLimits {
  /// At the limit, a new connection displaces the idlest one of the client that has most. One that waits for an
  /// upstream goes only if that client has no other.
  size_t connections = 1024;
  /// How many of those may be for TLS, and how many of these in the midst of a handshake. Room is made in the same way.
  size_t tls_connections = 512;
  size_t handshakes = 64;
  /// Replies that slow readers have not taken yet, and the state of their transfers. Past the limit, those of the
  /// client that holds most are cut off.
  size_t unsent_bytes = 4 << 20;
  /// Only a whole query resets this, so a client cannot hold on by trickling bytes.
  Duration idle_timeout = 10s;
};

/// One worker's TCP listeners and connections (RFC 7766), plain or with TLS. Queries may be pipelined, and replies may
/// overtake.
class TcpServer {
 public:
  /// A connection that subscribes goes to `subscriptions`, if there are any.
  TcpServer(EventLoop& loop, Responder& responder, TcpLimits limits, SubscriptionServer* subscriptions = nullptr);
  ~TcpServer();

  /// Accepts on a listening socket while the handle lives.
  [[nodiscard]] std::shared_ptr<Listener> listen(FileDescriptor socket, std::shared_ptr<const Route> route);

  size_t unsent_bytes() const { return unsent_bytes_.total(); }
  /// Any thread may call this.
  size_t connections() const { return connection_count_.get(); }

 private:
  class Connection;

  void admit(FileDescriptor socket, const SocketAddress& client, std::shared_ptr<const Route> route);
  /// Closes one of the connections that `shares` counts.
  bool make_room(const ClientShares& shares);
  void close_idle();
  void enforce_unsent_limit();

  EventLoop& loop_;
  Responder& responder_;
  TcpLimits limits_;
  SubscriptionServer* subscriptions_;
  /// The longest idle comes first, so one timer serves them all.
  std::list<std::shared_ptr<Connection>> connections_;
  Counter connection_count_;
  ClientShares places_;
  ClientShares tls_places_;
  ClientShares handshakes_;
  FairQueue handshake_queue_{loop_};
  ClientShares unsent_bytes_;
  Handle idle_timer_;
  /// Where the replies to one read's queries gather, to leave in one write.
  std::unique_ptr<char[]> replies_;
};

}  // namespace rollcall::dns
