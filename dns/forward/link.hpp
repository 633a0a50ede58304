#pragma once

#include "base/loop/event_loop.hpp"
#include "base/metrics/counter.hpp"
#include "base/net/address.hpp"
#include "base/tls/client.hpp"
#include "base/tls/session.hpp"

namespace rollcall::dns {

/// A way to one upstream server. It lives on one event loop, and never calls back from within a call to it.
class Link {
 public:
  struct Query {
    /// Its ID is 0. The link replaces that if the protocol needs one.
    std::string message;
    /// May use the connections that are kept back for when a flood has taken the others.
    bool may_use_reserve = false;
    /// Gets each message that has the query's ID.
    std::function<void(std::string_view)> on_reply = {};
    std::function<void(const std::string& cause)> on_error = {};
    /// Keeps it from waiting behind another query on a connection.
    bool must_not_pipeline = false;
  };

  virtual ~Link() = default;

  /// The caller keeps the time, and ends the query by dropping the handle, which must not outlive the link.
  /// Throws if the process is out of descriptors or memory.
  [[nodiscard]] virtual Handle send(Query query) = 0;
};

struct LinkCounters {
  /// Queries that went over a socket that had served before, and those that took a new one.
  Counter reuses;
  Counter openings;
};

struct LinkOptions {
  SocketAddress server;
  /// How long a UDP source port is used, and how long a connection may be idle.
  Duration expire = 10s;
  /// An older connection is not used again.
  Duration max_age = Duration::max();
  size_t max_idle_connections = SIZE_MAX;
  std::optional<Address> source = {};
  std::shared_ptr<LinkCounters> counters = std::make_shared<LinkCounters>();
};

std::unique_ptr<Link> make_udp_link(EventLoop& loop, LinkOptions options);

/// DNS over TLS (RFC 7858).
struct TlsTarget {
  std::shared_ptr<boost::asio::ssl::context> context;
  /// What the server must prove to be.
  std::string server_name;
  /// Does the cryptography of handshakes, which would hold up every other upstream on the link's own loop.
  Scheduler* handshakes = nullptr;
  TlsTicket ticket = {};
  /// See TlsSession::offer_protocols().
  std::string_view protocols = {};
};

/// A pool of TCP or TLS connections.
std::unique_ptr<Link> make_stream_link(EventLoop& loop, LinkOptions options, std::optional<TlsTarget> tls = {});

}  // namespace rollcall::dns
