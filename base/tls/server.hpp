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

/// What a server wants of its clients' certificates. Only the last two check who issued them.
enum class ClientAuth { none, request, require, verify_if_given, require_and_verify };
enum class TlsVersion { v1_2 = 0x303, v1_3 = 0x304 };

/// Certificates and keys are in PEM.
struct TlsServerSettings {
  std::string certificate = {};
  std::string key = {};
  /// Those that issue clients' certificates. Without any, the system's roots.
  std::optional<std::string> authorities = {};
  ClientAuth client_auth = ClientAuth::none;
  /// A client's certificate must have one of these as a subject alternative name.
  std::optional<std::vector<std::string>> allowed_names = {};
  TlsVersion min_version = TlsVersion::v1_2;
  TlsVersion max_version = TlsVersion::v1_3;
  /// By IANA's names. This and `curves` are empty for the defaults.
  std::vector<std::string> cipher_suites = {};
  std::vector<std::string> curves = {};
  bool prefers_own_suites = true;
  /// The path of a file that gets each session's secrets, as Wireshark reads them.
  std::string key_log = {};
  /// The application protocol to agree to if a client offers it (RFC 7301). Other clients are served too.
  std::string protocol = {};
};

/// A server's certificate and rules, ready for handshakes. Any thread may use it.
class TlsServerContext {
 public:
  /// Throws InputError, without a place.
  explicit TlsServerContext(const TlsServerSettings& settings);

  ssl_ctx_st* native() const { return context_.get(); }

 private:
  /// What OpenSSL's callbacks need, at an address that a move does not change.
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

/// Gives the context that is current, which changes with its files. Any thread may call it.
using TlsServerSource = std::function<std::shared_ptr<const TlsServerContext>()>;

/// Each certificate in `pem`, as DER. Throws InputError if there is none, or one is damaged.
std::vector<std::string> certificates_in(std::string_view pem);

/// Whether TlsServerSettings may name it.
bool is_usable_cipher_suite(const std::string& name);

}  // namespace rollcall
