#pragma once

#include <string>

#include "base/tls/server.hpp"

namespace rollcall::config {

/// A listener's TLS, as the Corefile gives it. The last two paths may be empty.
struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string authorities = {};
  std::string key_log = {};
  ClientAuth client_auth = ClientAuth::none;
  /// As in TlsServerSettings.
  std::string protocol = {};

  /// Differs whenever other clients may be let in.
  std::string client_policy() const { return std::to_string(static_cast<int>(client_auth)) + " " + authorities; }
};

}  // namespace rollcall::config
