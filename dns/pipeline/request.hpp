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

/// Where and when a query came in.
struct Arrival {
  SocketAddress client;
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

  /// Handlers whose reply depends on the client's address must read it through this, so that no cache gives the reply
  /// to
  /// another client.
  const Address& client_address() const {
    if (arrival.validity != nullptr) arrival.validity->narrow(Validity::Scope::client);
    return arrival.client.address;
  }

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

  /// If set, the next lookup counts as failed after this long, since the cache has a stale answer to give.
  std::optional<Duration> lookup_timeout;
  /// A handler that waits for something other than a server sets this, in place of a lookup. The query is replayed when
  /// the wait is over or its time is up. It can be held only once.
  struct Hold {
    Instant until;
    std::function<bool()> is_over;
  };
  std::optional<Hold> hold;
  bool was_held = false;
  /// Has the query run once more after it is answered, so that the cache can renew an entry.
  bool wants_refresh = false;
  /// This is such a run. No client waits for it.
  bool is_refresh = false;
};

}  // namespace rollcall::dns
