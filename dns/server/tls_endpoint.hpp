#pragma once

#include <string>

#include "base/loop/scheduler.hpp"
#include "base/tls/server.hpp"

namespace rollcall::dns {

/// The TLS settings of a DNS-over-TLS address (RFC 7858).
struct TlsEndpoint {
  TlsServerSource context;
  Scheduler& handshakes;
  /// Identifies the rules for client certificates. A reload that changes this closes the existing connections.
  std::string client_policy;
};

}  // namespace rollcall::dns
