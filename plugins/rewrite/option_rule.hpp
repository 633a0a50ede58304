#pragma once

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// `rewrite edns0`: changes an EDNS option of the query that upstreams get.
struct OptionRule {
  enum class Action { set, append, replace, unset };

  Action action;
  uint16_t code;
  /// The option's value, or a variable such as `{client_ip}`.
  std::string data = {};
  bool is_variable = false;
  /// For a client subnet.
  uint8_t ipv4_bits = 0;
  uint8_t ipv6_bits = 0;

  /// Returns whether it matched.
  bool apply(const Question& question, Exchange& exchange, const SocketAddress& listener) const;
};

}  // namespace rollcall::dns
