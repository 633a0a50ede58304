#pragma once

#include <string>

#include "base/tls/server.hpp"

namespace rollcall::config {

/// A listener's TLS settings from the Corefile. `authorities` and `key_log` may be empty.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string authorities = {};
  std::string key_log = {};
  ClientAuth client_auth = ClientAuth::none;
  /// See TlsServerSettings::protocol.
  std::string protocol = {};

  /// Returns a string that changes whenever the rules for client certificates do.
  std::string client_policy() const { return std::to_string(static_cast<int>(client_auth)) + " " + authorities; }
};

}  // namespace rollcall::config
