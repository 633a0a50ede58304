#pragma once

#include <memory>
#include <string>

struct ssl_st;
namespace boost::asio::ssl {
class context;
}

namespace rollcall {

/// A TLS client's settings. Certificates and keys are in PEM format.
struct TlsSettings {
  /// The trusted CA certificates. If this is empty, the system's roots are used.
  std::string authorities;
  std::string certificate = {};
  std::string key = {};
  bool verify = true;

  friend bool operator==(const TlsSettings&, const TlsSettings&) = default;
};

/// Throws InputError if a certificate or the key is unusable.
std::shared_ptr<boost::asio::ssl::context> make_tls_client_context(const TlsSettings& settings);

/// Makes the handshake require a certificate for `name`, which is a host name or an IP address. A host name is also
/// sent as SNI.
void expect_server_name(ssl_st* connection, const std::string& name);

/// Returns ": " followed by the reason why the peer's certificate was rejected, or "" if it was not rejected.
std::string verification_failure(const ssl_st* connection);

}  // namespace rollcall
