#pragma once

#include <memory>
#include <string>

struct ssl_st;
namespace boost::asio::ssl {
class context;
}

namespace rollcall {

/// Certificates and keys are in PEM.
struct TlsSettings {
  /// Empty for the system's roots.
  std::string authorities;
  std::string certificate = {};
  std::string key = {};
  bool verify = true;

  friend bool operator==(const TlsSettings&, const TlsSettings&) = default;
};

/// Throws InputError if a certificate or the key is unusable.
std::shared_ptr<boost::asio::ssl::context> make_tls_client_context(const TlsSettings& settings);

/// Has the handshake announce `name`, a host name or an IP address, and insist on a certificate for it.
void expect_server_name(ssl_st* connection, const std::string& name);

/// ": " and why the peer's certificate was rejected, or "" if it was not.
std::string verification_failure(const ssl_st* connection);

}  // namespace rollcall
