#include "base/tls/server.hpp"

#include <fcntl.h>

#include <algorithm>

#include <boost/asio/ssl/context.hpp>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/error.hpp"
#include "base/net/address.hpp"
#include "base/text.hpp"
#include "base/tls/client.hpp"

namespace rollcall {
namespace {

template <typename T>
using OpenSslOwner = std::unique_ptr<T, void (*)(T*)>;

/// This bounds the memory that a client can make us hold during a handshake.
constexpr long max_client_chain_size = 32 << 10;

void expect_usable(bool is_usable, const std::string& what) {
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  if (!is_usable) throw InputError("unusable " + what + (reason != nullptr ? std::string(": ") + reason : ""));
}

OpenSslOwner<BIO> pem_reader(std::string_view pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free_all};
}

/// Without this callback, OpenSSL would ask on the terminal for an encrypted key's pass phrase.
int no_pass_phrase(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*data*/) {
  return -1;
}

std::vector<OpenSslOwner<X509>> read_certificates(std::string_view pem, const std::string& what) {
  ERR_clear_error();
  const auto reader = pem_reader(pem);
  std::vector<OpenSslOwner<X509>> found;
  while (X509* const next = PEM_read_bio_X509(reader.get(), nullptr, no_pass_phrase, nullptr))
    found.emplace_back(next, X509_free);
  expect_usable(!found.empty() && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE, what);
  return found;
}

void use_identity(SSL_CTX* context, const TlsServerSettings& settings) {
  const auto chain = read_certificates(settings.certificate, "certificate");
  expect_usable(SSL_CTX_use_certificate(context, chain[0].get()) == 1, "certificate");
  for (size_t i = 1; i < chain.size(); ++i)
    expect_usable(SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1, "certificate");
  const OpenSslOwner<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(pem_reader(settings.key).get(), nullptr, no_pass_phrase, nullptr), EVP_PKEY_free);
  expect_usable(key != nullptr, "key");
  expect_usable(X509_check_private_key(chain[0].get(), key.get()) == 1, "key");
  expect_usable(SSL_CTX_use_PrivateKey(context, key.get()) == 1, "key");
}

void choose_algorithms(SSL_CTX* context, const TlsServerSettings& settings) {
  std::vector<std::string> older;
  std::vector<std::string> newer;
  if (settings.cipher_suites.empty()) older = {"ECDHE+AESGCM", "ECDHE+CHACHA20", "ECDHE+AES"};
  for (const std::string& name : settings.cipher_suites)
    (name.find("_WITH_") == std::string::npos ? newer : older).emplace_back(OPENSSL_cipher_name(name.c_str()));
  const TlsVersion least = older.empty() ? TlsVersion::v1_3 : settings.min_version;
  if (least > settings.max_version)
    throw InputError(
        "no TLS version satisfies the minimum version, the maximum version and the cipher suites together");
  SSL_CTX_set_min_proto_version(context, static_cast<int>(least));
  SSL_CTX_set_max_proto_version(context, static_cast<int>(settings.max_version));
  expect_usable(older.empty() || SSL_CTX_set_cipher_list(context, join(older, ":").c_str()) == 1, "cipher suites");
  expect_usable(newer.empty() || SSL_CTX_set_ciphersuites(context, join(newer, ":").c_str()) == 1, "cipher suites");
  // OpenSSL's default list includes finite-field groups, which would let a client make one handshake cost as much as
  // hundreds.
  std::string curves = settings.curves.empty() ? "X25519:P-256:P-384:P-521" : join(settings.curves, ":");
  expect_usable(SSL_CTX_set1_groups_list(context, curves.data()) == 1, "curves");
  if (settings.prefers_own_suites) SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
}

bool has_alternative_name(const X509* certificate, const std::vector<std::string>& wanted) {
  const OpenSslOwner<GENERAL_NAMES> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const auto* value =
        static_cast<ASN1_STRING*>(GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type));
    if (type != GEN_DNS && type != GEN_EMAIL && type != GEN_URI && type != GEN_IPADD) continue;
    std::string name(reinterpret_cast<const char*>(ASN1_STRING_get0_data(value)),
                     static_cast<size_t>(ASN1_STRING_length(value)));
    if (type == GEN_IPADD && name.size() != 4 && name.size() != 16) continue;
    if (type == GEN_IPADD) name = Address::from_bytes(name).to_string();
    if (std::ranges::count(wanted, name) > 0) return true;
  }
  return false;
}

}  // namespace

TlsServerContext::TlsServerContext(const TlsServerSettings& settings)
    : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  if (!context_) throw std::bad_alloc();
  // A renegotiation would run an expensive handshake on the worker's thread.
  SSL_CTX_set_options(native(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(native(), SSL_MODE_RELEASE_BUFFERS);
  // Sessions are resumed only from tickets, which need no memory on the server and expire with this context.
  SSL_CTX_set_session_cache_mode(native(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(native(), 1);
  const unsigned char session_scope = 1;
  SSL_CTX_set_session_id_context(native(), &session_scope, 1);
  use_identity(native(), settings);
  choose_algorithms(native(), settings);
  check_clients(settings);
  if (!settings.protocol.empty()) agree_to(settings.protocol);
  if (!settings.key_log.empty()) log_keys(settings.key_log);
}

void TlsServerContext::check_clients(const TlsServerSettings& settings) {
  if (settings.authorities) {
    for (const auto& authority : read_certificates(*settings.authorities, "certificate authority"))
      SSL_CTX_add_client_CA(native(), authority.get());
  }
  const ClientAuth auth = settings.client_auth;
  if (auth == ClientAuth::none) return;
  policy_->verifies = auth >= ClientAuth::verify_if_given;
  policy_->allowed_names = settings.allowed_names;
  if (policy_->verifies) {
    const auto trusting = make_tls_client_context({settings.authorities.value_or("")});
    SSL_CTX_set1_verify_cert_store(native(), SSL_CTX_get_cert_store(trusting->native_handle()));
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(native()), X509_V_FLAG_PARTIAL_CHAIN);
  }
  const bool insists = auth == ClientAuth::require || auth == ClientAuth::require_and_verify || settings.allowed_names;
  SSL_CTX_set_verify(native(), SSL_VERIFY_PEER | (insists ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), nullptr);
  SSL_CTX_set_max_cert_list(native(), max_client_chain_size);
  const auto judge = [](X509_STORE_CTX* offer, void* data) {
    const Policy& policy = *static_cast<const Policy*>(data);
    if (policy.verifies && X509_verify_cert(offer) != 1) return 0;
    if (!policy.allowed_names || has_alternative_name(X509_STORE_CTX_get0_cert(offer), *policy.allowed_names)) return 1;
    X509_STORE_CTX_set_error(offer, X509_V_ERR_CERT_REJECTED);
    return 0;
  };
  SSL_CTX_set_cert_verify_callback(native(), judge, policy_.get());
}

void TlsServerContext::agree_to(const std::string& protocol) {
  policy_->protocol = protocol;
  const auto choose = [](SSL*, const unsigned char** chosen, unsigned char* size, const unsigned char* offers,
                         unsigned offers_size, void* data) {
    // Each protocol name is preceded by a length byte, which OpenSSL has already validated.
    for (size_t at = 0; at < offers_size; at += 1U + offers[at]) {
      const std::string_view name(reinterpret_cast<const char*>(offers + at + 1), offers[at]);
      if (name != static_cast<const Policy*>(data)->protocol) continue;
      *chosen = offers + at + 1;
      *size = offers[at];
      return SSL_TLSEXT_ERR_OK;
    }
    return SSL_TLSEXT_ERR_NOACK;
  };
  SSL_CTX_set_alpn_select_cb(native(), choose, policy_.get());
}

void TlsServerContext::log_keys(const std::string& path) {
  // Opening a pipe that nobody reads would otherwise block.
  policy_->key_log = FileDescriptor(::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600));
  if (!policy_->key_log)
    throw InputError("cannot write " + quote(path) + ": " + std::generic_category().message(errno));
  SSL_CTX_set_app_data(native(), policy_.get());
  SSL_CTX_set_keylog_callback(native(), [](const SSL* connection, const char* secret) {
    const auto* policy = static_cast<const Policy*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection)));
    const std::string line = std::string(secret) + "\n";
    [[maybe_unused]] const ssize_t written = ::write(policy->key_log.get(), line.data(), line.size());
  });
}

std::vector<std::string> certificates_in(std::string_view pem) {
  std::vector<std::string> result;
  for (const auto& certificate : read_certificates(pem, "certificate")) {
    std::string& der =
        result.emplace_back(static_cast<size_t>(std::max(0, i2d_X509(certificate.get(), nullptr))), '\0');
    auto* out = reinterpret_cast<unsigned char*>(der.data());
    i2d_X509(certificate.get(), &out);
  }
  return result;
}

bool is_usable_cipher_suite(const std::string& name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  const bool has_known_exchange = !has("_WITH_") || name.starts_with("TLS_ECDHE_RSA_") ||
                                  name.starts_with("TLS_ECDHE_ECDSA_") || name.starts_with("TLS_RSA_WITH_");
  // OpenSSL sorts its table of cipher suites when it initialises. That must not happen between two lookups, so we
  // initialise it first.
  OPENSSL_init_ssl(0, nullptr);
  return has_known_exchange && (has("_AES_") || has("_CHACHA20_")) && name.find('\0') == std::string::npos &&
         std::string_view(OPENSSL_cipher_name(name.c_str())) != "(NONE)";
}

}  // namespace rollcall
