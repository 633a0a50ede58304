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

/// A reply that consists of many messages, such as a zone transfer.
struct ReplyStream {
  /// Makes the next message, or "" after the last.
  std::function<std::string()> next = {};
  /// Roughly how much memory the stream holds until its last message.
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
  /// Where a handler puts a reply of many messages. It is null if the transport cannot carry one.
  ReplyStream* stream = nullptr;
  /// Set if a node cache relays the query over its subscription. Handlers note here what the reply depends on.
  Validity* validity = nullptr;
  /// If this is false, a query that needs an upstream is refused.
  bool may_wait = true;
  /// `client` is a node cache without the shared secret, so the pod that it asks for is unknown.
  bool is_anonymous = false;
  /// Set only for a query of `explain --live`, which did not really come from `client`. If `isolate` hides a Service
  /// from the client, or would, its namespace and name are stored here.
  std::string* hidden_service = nullptr;

  bool is_diagnostic() const { return hidden_service != nullptr; }
};

/// The state of a query while it is in the server, which survives replays. Fields that are not used allocate nothing.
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

  /// Keeps a node cache from storing the reply, and from being told when the reply changes. Call it if the reply
  /// depends on something that differs between one client's queries, such as the transport or the ID.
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
  /// The server block that handles the query.
  const Block* block = nullptr;
  /// Set if that block has checked the query's signature. Handlers run only if it is valid.
  std::shared_ptr<TsigSigner> signer;
  /// Holds labels such as `kubernetes/service`, which one plugin sets so that another, such as `log`, can read them.
  std::map<std::string, std::string, std::less<>> metadata;
  PendingLookups lookups;
  /// If this is set, `rewrite` stores the rewritten name here. Only `explain` sets it.
  std::optional<Name>* rewritten_name = nullptr;

  /// The cache must ignore what it stored before this time.
  Instant oldest_cached_answer = Instant::min();
  /// If set, the next lookup counts as failed after this long, since the cache has a stale answer to give.
  std::optional<Duration> lookup_timeout;
  /// A handler sets this to delay the query until a condition holds or a deadline passes. The query is then replayed. A
  /// query can be held only once.
  struct Wait {
    Instant until;
    std::function<bool()> is_over;
  };
  std::optional<Wait> hold;
  bool was_held = false;
  /// `isolate LABEL observe` has counted the query, and must not count its replays.
  bool was_observed = false;
  /// Asks for the query to be run again after it is answered, so that the cache can refresh an entry.
  bool wants_refresh = false;
  /// This run refreshes a cache entry, and no client waits for it.
  bool is_refresh = false;
};

}  // namespace rollcall::dns
