#include "base/tls/client.hpp"

#include <boost/asio/ssl/context.hpp>

#include "base/error.hpp"
#include "base/net/address.hpp"
#include "base/tls/system_roots.hpp"

namespace rollcall {

namespace asio = boost::asio;

std::shared_ptr<asio::ssl::context> make_tls_client_context(const TlsSettings& settings) {
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_client);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  // As in Go, any certificate that the user lists is trusted, even if it is not a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context->native_handle()), X509_V_FLAG_PARTIAL_CHAIN);
  context->set_verify_mode(settings.verify ? asio::ssl::verify_peer : asio::ssl::verify_none);
  // Without this, OpenSSL would ask on the terminal for an encrypted key's pass phrase.
  SSL_CTX_set_default_passwd_cb(context->native_handle(), [](char*, int, int, void*) { return -1; });

  boost::system::error_code error;
  const auto check = [&](const std::string& what) {
    if (error) throw InputError("unusable " + what + ": " + error.message());
  };
  if (settings.authorities.empty() && settings.verify) {
    trust_system_roots(context->native_handle(), Environment::of_this_process());
  } else if (settings.verify) {
    context->add_certificate_authority(asio::buffer(settings.authorities), error);
  }
  check("certificate authority");
  if (!settings.certificate.empty()) {
    context->use_certificate_chain(asio::buffer(settings.certificate), error);
    check("client certificate");
    context->use_private_key(asio::buffer(settings.key), asio::ssl::context::pem, error);
    check("client key");
  }
  return context;
}

void expect_server_name(ssl_st* connection, const std::string& name) {
  bool accepted = false;
  if (Address::parse(name)) {
    accepted = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(connection), name.c_str()) == 1;
  } else if (!name.empty()) {
    accepted = SSL_set_tlsext_host_name(connection, name.c_str()) == 1 && SSL_set1_host(connection, name.c_str()) == 1;
  }
  if (!accepted) throw std::runtime_error("unusable TLS server name");
}

std::string verification_failure(const ssl_st* connection) {
  const auto result = SSL_get_verify_result(connection);
  return result == X509_V_OK ? "" : std::string(": ") + X509_verify_cert_error_string(result);
}

}  // namespace rollcall
