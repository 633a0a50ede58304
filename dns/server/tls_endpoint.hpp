#pragma once

#include <string>

#include "base/loop/scheduler.hpp"
#include "base/tls/server.hpp"

namespace rollcall::dns {

/// How an address speaks TLS (RFC 7858).
struct TlsEndpoint {
  TlsServerSource context;
  Scheduler& handshakes;
  /// Stands for which clients are let in. A reload that changes it ends the connections.
  std::string client_policy;
};

}  // namespace rollcall::dns
