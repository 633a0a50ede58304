#pragma once

#include <map>
#include <memory>

#include "base/net/address.hpp"
#include "base/time.hpp"
#include "dns/pipeline/pending_lookups.hpp"
#include "dns/pipeline/validity.hpp"
#include "dns/wire/edns_options.hpp"
#include "dns/wire/encoder.hpp"

namespace rollcall::dns {

class Block;
class TsigSigner;

/// A reply that takes many messages.
struct ReplyStream {
  /// Makes the next message, or "" after the last.
  std::function<std::string()> next = {};
  /// About how much memory it holds until then.
  size_t held_bytes = 0;
};

/// A client's address, which only Request can read. A reply that depends on the address must not be cached for other
/// clients, and Request's accessors see to that.
class HiddenAddress {
 public:
  HiddenAddress(const SocketAddress& address = {}) : address_(address) {}

 private:
  friend struct Request;
  SocketAddress address_;
};

/// Where and when a query came in.
struct Arrival {
  HiddenAddress client;
  Transport transport = Transport::udp;
  Instant time;
  /// Takes a reply of many messages. Null where the transport cannot carry one.
  ReplyStream* stream = nullptr;
  /// Set if a subscribed cache relays the query. The reply is then not cut to the client's size, since the cache does
  /// that.
  Validity* validity = nullptr;
  /// If not, a query that needs an upstream is refused.
  bool may_wait = true;
  /// `client` is a cache that asks for others, and cannot prove for whom.
  bool is_anonymous = false;
};

/// What a query carries for as long as it is in the server, across replays. An unused part allocates nothing.
struct Request {
  explicit Request(const Arrival& at) : arrival(at), now(at.time) {}

  /// Reading this keeps a node cache from giving the reply to another client.
  const Address& client_address() const {
    if (arrival.validity != nullptr) arrival.validity->narrow(Validity::Scope::client);
    return arrival.client.address_.address;
  }

  /// The port differs from query to query, so reading this keeps a node cache from storing the reply at all.
  const SocketAddress& client_socket_address() const {
    mark_unique();
    return arrival.client.address_;
  }

  /// For logs, metrics and quotas only. The content of the reply must not depend on it.
  const SocketAddress& client_for_bookkeeping() const { return arrival.client.address_; }

  /// The reply depends on what differs between one client's queries, such as the port or the ID.
  void mark_unique() const {
    if (arrival.validity != nullptr) arrival.validity->narrow(Validity::Scope::this_query);
  }

  void depend_on(Tag tag) const {
    if (arrival.validity != nullptr) arrival.validity->depend_on(tag);
  }

  void limit_age(uint32_t seconds) const {
    if (arrival.validity != nullptr) arrival.validity->limit_age(seconds);
  }

  Arrival arrival;
  /// When the current pass through the handlers began.
  Instant now;
  /// The options that go to upstreams, and so are part of a cache's key. The client's own are in its Query.
  EdnsOptions upstream_options;
  FlagEdits upstream_flags;
  /// The server block that has taken it.
  const Block* block = nullptr;
  /// Set if that block has checked the query's signature. Handlers run only if it is valid.
  std::shared_ptr<TsigSigner> signer;
  /// Labels such as `kubernetes/service`, which one directive sets for another to show.
  std::map<std::string, std::string, std::less<>> metadata;
  PendingLookups lookups;
  /// If set, gets the name that `rewrite` last made of the question. Only diagnosis sets it.
  std::optional<Name>* rewritten_name = nullptr;

  /// The cache must ignore what it stored before this time.
  Instant oldest_cached_answer = Instant::min();
  /// If set, the next lookup counts as failed after this long, since the cache has a stale answer to give.
  std::optional<Duration> lookup_timeout;
  /// A handler that waits for something other than a server sets this, in place of a lookup. The query is replayed when
  /// the wait is over or its time is up. It can be held only once.
  struct Wait {
    Instant until;
    std::function<bool()> is_over;
  };
  std::optional<Wait> hold;
  bool was_held = false;
  /// Has the query run once more after it is answered, so that the cache can renew an entry.
  bool wants_refresh = false;
  /// This is such a run. No client waits for it.
  bool is_refresh = false;
};

}  // namespace rollcall::dns
