#pragma once

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// `rewrite edns0`: changes an EDNS option in the query that is sent upstream.
struct OptionRule {
  enum class Action { set, append, replace, unset };

  Action action;
  uint16_t code;
  /// The option's value, or a variable such as `{client_ip}`.
  std::string data = {};
  bool is_variable = false;
  /// The prefix lengths for a client subnet option.
  uint8_t ipv4_bits = 0;
  uint8_t ipv6_bits = 0;

  /// Returns whether the rule matched.
  bool apply(const Question& question, Exchange& exchange, const SocketAddress& listener) const;
};

}  // namespace rollcall::dns
