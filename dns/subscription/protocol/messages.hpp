#pragma once

#include <span>
#include <string>

#include "dns/pipeline/validity.hpp"
#include "dns/wire/encoder.hpp"

// A subscription is one TCP connection from a node cache to a replica of the cluster DNS server. Its messages are DNS
// Stateful Operations (RFC 8490), each with one TLV from the experimental range.
//
//     hello       version                      ->  a challenge
//     subscribe   a proof for each key         ->  Status, or REFUSED by a full server. It is repeated now and then.
//     ping                                     ->  Status, after every invalidation that is due
//     query       RelayedQuery                 ->  AnswerHead, and then the reply as a message of its own
//                                              <-  invalidate, with tags, or none for everything
//
// A server that knows none of this answers `hello` with NOTIMP. The parsers give nothing for a malformed message.

namespace rollcall::dns::dso {

enum class Kind : uint16_t { hello = 0xf900, subscribe, ping, query, invalidate };

constexpr std::string_view version("\0\1", 2);

struct Message {
  /// A message that expects no response has the ID 0.
  uint16_t id = 0;
  Kind kind = Kind::ping;
  std::string_view data = {};
  bool is_response = false;
  Rcode rcode = Rcode::no_error;

  static std::optional<Message> parse(std::string_view wire);
  std::string to_wire() const;

  Message response(std::string_view with, Rcode code = Rcode::no_error) const { return {id, kind, with, true, code}; }
};

/// How current a replica's copy of the cluster's objects is.
struct Freshness {
  /// It has synced with the API server, or restored saved state.
  bool has_data = true;
  /// 0 while all of its watches work.
  uint32_t age_seconds = 0;
};

/// A parser ignores unknown flags and trailing bytes, so that later releases can add fields.
struct Status {
  /// The node cache has proved the shared secret, so the replica trusts the client addresses that it reports.
  bool is_authenticated = false;
  /// The replica is shutting down, so the node cache should move to another.
  bool is_stopping = false;
  uint32_t subscribers = 0;
  /// The server hides tenants' names from one another.
  bool isolates = false;
  /// A replica of release 0.3 does not report this.
  std::optional<Freshness> freshness = {};
  /// The server hides nothing, but counts the lookups that isolation would hide.
  bool observes = false;

  static std::optional<Status> parse(std::string_view data);
  std::string to_wire() const;
};

struct RelayedQuery {
  /// An unspecified address means that the client is on the node's own network.
  SocketAddress client;
  Transport transport = Transport::udp;
  std::string_view packet;
  /// If not, the replica may truncate the reply to what the client takes, and need not report changes to it.
  bool is_cacheable = true;

  static std::optional<RelayedQuery> parse(std::string_view data);
  std::string to_wire() const;
};

struct AnswerHead {
  /// If this is false, the query was dropped, and no reply follows.
  bool has_reply = true;
  Validity validity = {};

  /// Parses a head, and removes it from the front of `data`.
  static std::optional<AnswerHead> take(std::string_view& data);
  std::string to_wire() const;
};

std::string tags_to_wire(std::span<const Tag> tags);

}  // namespace rollcall::dns::dso
