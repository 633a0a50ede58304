#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/file_descriptor.hpp"

struct ssl_ctx_st;

namespace rollcall {

/// A server's policy for client certificates. Only the last two values verify the issuer.
enum class ClientAuth { none, request, require, verify_if_given, require_and_verify };
enum class TlsVersion { v1_2 = 0x303, v1_3 = 0x304 };

/// A TLS server's settings. Certificates and keys are in PEM format.
struct TlsServerSettings {
  std::string certificate = {};
  std::string key = {};
  /// The CAs that issue client certificates. If this is unset, the system's roots are used.
  std::optional<std::string> authorities = {};
  ClientAuth client_auth = ClientAuth::none;
  /// A client's certificate must have one of these as a subject alternative name.
  std::optional<std::vector<std::string>> allowed_names = {};
  TlsVersion min_version = TlsVersion::v1_2;
  TlsVersion max_version = TlsVersion::v1_3;
  /// Cipher suites by their IANA names. If this or `curves` is empty, the defaults apply.
  std::vector<std::string> cipher_suites = {};
  std::vector<std::string> curves = {};
  bool prefers_own_suites = true;
  /// The path of a file to which each session's secrets are appended, in the format that Wireshark reads.
  std::string key_log = {};
  /// The ALPN protocol to select if a client offers it (RFC 7301). Clients that do not offer it are served too.
  std::string protocol = {};
};

/// A server's certificate and settings, loaded into OpenSSL. Any thread may use it.
class TlsServerContext {
 public:
  /// Throws an InputError that has no location.
  explicit TlsServerContext(const TlsServerSettings& settings);

  ssl_ctx_st* native() const { return context_.get(); }

 private:
  /// The state that OpenSSL's callbacks use. It is on the heap so that moving the context does not change its address.
  struct Policy {
    bool verifies = false;
    std::optional<std::vector<std::string>> allowed_names;
    FileDescriptor key_log;
    std::string protocol;
  };

  void check_clients(const TlsServerSettings& settings);
  void agree_to(const std::string& protocol);
  void log_keys(const std::string& path);

  std::unique_ptr<Policy> policy_ = std::make_unique<Policy>();
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

/// Returns the current context, which is replaced when the certificate files change. Any thread may call it.
using TlsServerSource = std::function<std::shared_ptr<const TlsServerContext>()>;

/// Returns each certificate in `pem` as DER. Throws InputError if there is none, or if one is malformed.
std::vector<std::string> certificates_in(std::string_view pem);

/// Returns whether `name` is allowed in TlsServerSettings::cipher_suites.
bool is_usable_cipher_suite(const std::string& name);

}  // namespace rollcall
