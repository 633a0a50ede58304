#include "base/net/connection_table.hpp"

#include <algorithm>
#include <utility>

#include "base/net/accepted_connection.hpp"

namespace rollcall {

ConnectionTable::ConnectionTable(EventLoop& loop, const ConnectionLimits& limits) : loop_(loop), limits_(limits) {}

ConnectionTable::~ConnectionTable() {
  while (!by_activity_.empty()) by_activity_.front()->close();
}

void ConnectionTable::add(const std::shared_ptr<AcceptedConnection>& connection) {
  if (connection->uses_tls()) acquire(*connection, tls_connections, limits_.tls_connections);
  acquire(*connection, connections, limits_.connections);
  connection->position_ = by_activity_.insert(by_activity_.end(), connection);
  connection->last_active_ = loop_.now();
  size_.set(by_activity_.size());
  if (!idle_timer_) close_idle();
}

void ConnectionTable::remove(AcceptedConnection& connection) {
  for (const Resource resource : {connections, tls_connections, handshakes, unsent_bytes})
    set_usage(connection, resource, 0);
  by_activity_.erase(connection.position_);
  size_.set(by_activity_.size());
}

void ConnectionTable::mark_active(AcceptedConnection& connection) {
  connection.last_active_ = loop_.now();
  by_activity_.splice(by_activity_.end(), by_activity_, connection.position_);
}

void ConnectionTable::set_handshaking(AcceptedConnection& connection, bool is_handshaking) {
  if (!is_handshaking) return set_usage(connection, handshakes, 0);
  if (connection.usage_[handshakes] == 0) acquire(connection, handshakes, limits_.handshakes);
}

void ConnectionTable::set_unsent_bytes(AcceptedConnection& connection, size_t bytes) {
  set_usage(connection, unsent_bytes, bytes);
  const ClientShares& shares = usage_[unsent_bytes];
  const auto eviction_rank = [&](const std::shared_ptr<AcceptedConnection>& each) {
    return each->usage_[unsent_bytes] == 0 ? std::pair(false, size_t{0})
                                           : std::pair(!each->is_authenticated(), shares.of(each->client()));
  };
  while (shares.total() > limits_.unsent_bytes) (*std::ranges::max_element(by_activity_, {}, eviction_rank))->close();
}

void ConnectionTable::set_usage(AcceptedConnection& connection, Resource resource, size_t amount) {
  const size_t before = std::exchange(connection.usage_[resource], amount);
  if (amount > before) usage_[resource].add(connection.client(), amount - before);
  if (amount < before) usage_[resource].remove(connection.client(), before - amount);
}

void ConnectionTable::acquire(AcceptedConnection& connection, Resource resource, size_t limit) {
  if (usage_[resource].total() >= limit) evict(resource);
  set_usage(connection, resource, 1);
}

bool ConnectionTable::evict(Resource resource) {
  const ClientShares& shares = usage_[resource];
  AcceptedConnection* victim = nullptr;
  for (const auto& connection : by_activity_) {
    // If every client has just one connection, any of them may be chosen.
    if (connection->usage_[resource] == 0 || (shares.largest() > 1 && connection->client() != shares.heaviest()))
      continue;
    if (victim == nullptr || !connection->is_awaiting_reply()) victim = connection.get();
    if (!victim->is_awaiting_reply()) break;
  }
  if (victim != nullptr) victim->close();
  return victim != nullptr;
}

void ConnectionTable::close_idle() {
  idle_timer_.reset();
  while (!by_activity_.empty()) {
    AcceptedConnection& idlest = *by_activity_.front();
    if (const Duration left = idlest.last_active() + limits_.idle_timeout - loop_.now(); left > 0s) {
      idle_timer_ = loop_.after(left, [this] { close_idle(); });
      return;
    }
    if (idlest.has_own_timeouts() || idlest.is_awaiting_reply()) {
      mark_active(idlest);
    } else {
      idlest.close();
    }
  }
}

}  // namespace rollcall
