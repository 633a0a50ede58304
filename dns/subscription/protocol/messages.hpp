#pragma once

#include <span>
#include <string>

#include "dns/pipeline/validity.hpp"
#include "dns/wire/encoder.hpp"

// A subscription is one TCP connection from a node's cache to a central server. Its messages are DNS Stateful
// Operations (RFC 8490), each with one TLV from the experimental range.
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
  /// 0 for one that has no response.
  uint16_t id = 0;
  Kind kind = Kind::ping;
  std::string_view data = {};
  bool is_response = false;
  Rcode rcode = Rcode::no_error;

  static std::optional<Message> parse(std::string_view wire);
  std::string to_wire() const;

  Message response(std::string_view with, Rcode code = Rcode::no_error) const { return {id, kind, with, true, code}; }
};

struct Status {
  /// The server believes the clients' addresses that the node states.
  bool is_keyed = false;
  /// The node should move to another replica.
  bool is_stopping = false;
  uint32_t subscribers = 0;
  /// The server hides tenants' names from one another.
  bool isolates = false;

  static std::optional<Status> parse(std::string_view data);
  std::string to_wire() const;
};

struct RelayedQuery {
  /// With an unspecified address, it is on the node itself.
  SocketAddress client;
  Transport transport = Transport::udp;
  std::string_view packet;

  static std::optional<RelayedQuery> parse(std::string_view data);
  std::string to_wire() const;
};

struct AnswerHead {
  /// If not, the client gets nothing.
  bool has_reply = true;
  Validity validity = {};

  /// Takes one off the front of `data`.
  static std::optional<AnswerHead> take(std::string_view& data);
  std::string to_wire() const;
};

std::string tags_to_wire(std::span<const Tag> tags);

}  // namespace rollcall::dns::dso
