#include "base/tls/session.hpp"

#include <array>

#include <boost/asio/ssl/context.hpp>

#include "base/tls/server.hpp"

namespace rollcall {
namespace {

/// OpenSSL marks a session as not resumable when a connection that uses it ends, so each holder needs its own copy.
std::shared_ptr<SSL_SESSION> copy_of(const SSL_SESSION* session) {
  return {SSL_SESSION_dup(session), SSL_SESSION_free};
}

std::unique_ptr<SSL, void (*)(SSL*)> in_memory(SSL_CTX* context) {
  std::unique_ptr<SSL, void (*)(SSL*)> ssl(SSL_new(context), SSL_free);
  if (!ssl) throw std::bad_alloc();
  SSL_set_bio(ssl.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (SSL_get_rbio(ssl.get()) == nullptr || SSL_get_wbio(ssl.get()) == nullptr) throw std::bad_alloc();
  return ssl;
}

}  // namespace

TlsSession::TlsSession(boost::asio::ssl::context& context, const std::string& server_name, const TlsTicket& ticket)
    : ssl_(in_memory(context.native_handle())) {
  SSL_set_connect_state(ssl_.get());
  expect_server_name(ssl_.get(), server_name);
  if (ticket) SSL_set_session(ssl_.get(), copy_of(ticket.get()).get());
}

TlsSession::TlsSession(const TlsServerContext& context) : ssl_(in_memory(context.native())) {
  SSL_set_accept_state(ssl_.get());
}

bool TlsSession::is_established() const {
  return SSL_is_init_finished(ssl_.get()) == 1;
}

std::string TlsSession::receive(std::string_view ciphertext, std::string& plaintext) {
  BIO_write(SSL_get_rbio(ssl_.get()), ciphertext.data(), static_cast<int>(ciphertext.size()));
  ERR_clear_error();
  std::array<char, 4096> chunk;
  int size = 0;
  while ((size = SSL_read(ssl_.get(), chunk.data(), chunk.size())) > 0)
    plaintext.append(chunk.data(), static_cast<size_t>(size));
  if (SSL_get_error(ssl_.get(), size) == SSL_ERROR_WANT_READ) return "";
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  return (reason != nullptr ? reason : "End of file") + verification_failure(ssl_.get());
}

void TlsSession::send(std::string_view plaintext) {
  SSL_write(ssl_.get(), plaintext.data(), static_cast<int>(plaintext.size()));
}

void TlsSession::shut_down() {
  SSL_shutdown(ssl_.get());
}

std::string TlsSession::take_output() {
  BIO* const output = SSL_get_wbio(ssl_.get());
  std::string bytes(BIO_ctrl_pending(output), '\0');
  BIO_read(output, bytes.data(), static_cast<int>(bytes.size()));
  // A memory BIO never shrinks, so we replace it. Otherwise one large message would hold memory until the connection
  // closes.
  if (bytes.size() > 4096 && is_established()) {
    if (BIO* const fresh = BIO_new(BIO_s_mem())) SSL_set0_wbio(ssl_.get(), fresh);
  }
  return bytes;
}

void TlsSession::offer_protocols(std::string_view list) {
  if (SSL_set_alpn_protos(ssl_.get(), reinterpret_cast<const unsigned char*>(list.data()),
                          static_cast<unsigned>(list.size())) != 0)
    throw std::bad_alloc();
}

std::string_view TlsSession::protocol() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &name, &size);
  return {reinterpret_cast<const char*>(name), size};
}

TlsTicket TlsSession::ticket() const {
  const SSL_SESSION* const session = SSL_get0_session(ssl_.get());
  return session != nullptr && SSL_SESSION_is_resumable(session) == 1 ? copy_of(session) : nullptr;
}

}  // namespace rollcall
