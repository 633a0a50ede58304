#pragma once

#include "base/loop/event_loop.hpp"
#include "base/metrics/counter.hpp"
#include "base/net/address.hpp"
#include "base/tls/client.hpp"
#include "base/tls/session.hpp"

namespace rollcall::dns {

/// A transport to one upstream server. It lives on one event loop, and never calls back from within a call to it.
class Link {
 public:
  struct Query {
    /// Its ID is 0. The link replaces that if the protocol needs one.
    std::string message;
    /// The query may use the connections that are reserved for when a flood has taken all the others.
    bool may_use_reserve = false;
    /// Called with the reply. Over UDP, it is called for every message that has the query's ID.
    std::function<void(std::string_view)> on_reply = {};
    std::function<void(const std::string& cause)> on_error = {};
    /// Keeps it from waiting behind another query on a connection.
    bool must_not_pipeline = false;
  };

  virtual ~Link() = default;

  /// The link has no timeout: the caller ends the query by dropping the handle, which must not outlive the link. Throws
  /// if the process is out of file descriptors or memory.
  [[nodiscard]] virtual Handle send(Query query) = 0;
};

struct LinkCounters {
  /// The queries that were sent on a socket that had been used before, and those that needed a new socket.
  Counter reuses;
  Counter openings;
};

struct LinkOptions {
  SocketAddress server;
  /// How long a UDP source port is used, and how long a connection may be idle.
  Duration expire = 10s;
  /// A connection older than this is not used again.
  Duration max_age = Duration::max();
  size_t max_idle_connections = SIZE_MAX;
  std::optional<Address> source = {};
  /// If set, the largest TCP segment that either end may send.
  std::optional<int> max_segment_size = {};
  std::shared_ptr<LinkCounters> counters = std::make_shared<LinkCounters>();
};

constexpr size_t usual_max_ports = 32;

/// A source port stays open until its last query ends. Once `max_ports` are open, the newest takes all further queries.
std::unique_ptr<Link> make_udp_link(EventLoop& loop, LinkOptions options, size_t max_ports = usual_max_ports);

/// DNS over TLS (RFC 7858).
struct TlsTarget {
  std::shared_ptr<boost::asio::ssl::context> context;
  /// The name that the server's certificate must have.
  std::string server_name;
  /// The thread that does the cryptography of handshakes, which on the link's own loop would delay every other
  /// upstream.
  Scheduler* handshakes = nullptr;
  TlsTicket ticket = {};
  /// See TlsSession::offer_protocols().
  std::string_view protocols = {};
};

/// Makes a pool of connections for DNS over TCP, or over TLS.
std::unique_ptr<Link> make_stream_link(EventLoop& loop, LinkOptions options, std::optional<TlsTarget> tls = {});

}  // namespace rollcall::dns
