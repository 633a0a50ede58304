#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <memory>

#include "base/limits/client_shares.hpp"
#include "base/loop/event_loop.hpp"
#include "base/metrics/counter.hpp"

namespace rollcall {

class AcceptedConnection;

struct ConnectionLimits {
  size_t connections = SIZE_MAX;
  /// How many of the connections may use TLS, and how many of those may be in the middle of a handshake.
  size_t tls_connections = SIZE_MAX;
  size_t handshakes = SIZE_MAX;
  /// The total memory for output that slow clients have not read yet.
  size_t unsent_bytes = SIZE_MAX;
  /// A connection is closed this long after its last AcceptedConnection::mark_active().
  Duration idle_timeout = 10s;
};

/// Owns the open connections of one server on one event loop, and keeps them within its limits.
///
/// When a limit is reached, the table closes a connection of the client address that uses the most of that resource.
/// So a client that floods the server disconnects only itself.
class ConnectionTable {
 public:
  ConnectionTable(EventLoop& loop, const ConnectionLimits& limits);
  ConnectionTable(const ConnectionTable&) = delete;
  ConnectionTable& operator=(const ConnectionTable&) = delete;
  ~ConnectionTable();

  /// Takes ownership of a new connection until it closes. At a limit, an older connection is closed first.
  void add(const std::shared_ptr<AcceptedConnection>& connection);
  /// Closes a connection to free its file descriptor. Returns false if there is none.
  bool close_one() { return evict(connections); }

  EventLoop& loop() const { return loop_; }
  const ConnectionLimits& limits() const { return limits_; }
  size_t buffered_bytes() const { return usage_[unsent_bytes].total(); }
  /// Any thread may call this.
  size_t size() const { return size_.get(); }

 private:
  friend class AcceptedConnection;
  enum Resource { connections, tls_connections, handshakes, unsent_bytes, resource_count };
  using List = std::list<std::shared_ptr<AcceptedConnection>>;

  void remove(AcceptedConnection& connection);
  void mark_active(AcceptedConnection& connection);
  void set_handshaking(AcceptedConnection& connection, bool is_handshaking);
  /// This may close any connection, including `connection`.
  void set_unsent_bytes(AcceptedConnection& connection, size_t bytes);

  void set_usage(AcceptedConnection& connection, Resource resource, size_t amount);
  /// Gives `connection` one unit of `resource`, after evicting another connection if `limit` has been reached.
  void acquire(AcceptedConnection& connection, Resource resource, size_t limit);
  bool evict(Resource resource);
  void close_idle();

  EventLoop& loop_;
  ConnectionLimits limits_;
  /// The connection that has been idle longest comes first, so that one timer serves them all.
  List by_activity_;
  std::array<ClientShares, resource_count> usage_;
  Counter size_;
  Handle idle_timer_;
};

}  // namespace rollcall
