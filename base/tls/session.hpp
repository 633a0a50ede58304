#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/tls/client.hpp"

struct ssl_session_st;

namespace rollcall {

class TlsServerContext;

/// A session ticket, which lets a later connection to the same server skip the certificate exchange (RFC 8446 section
/// 2.2).
using TlsTicket = std::shared_ptr<const ssl_session_st>;

/// One side of a TLS connection that works on bytes instead of a socket, so that expensive handshake steps can run on
/// another thread. Only one thread may use it at a time.
class TlsSession {
 public:
  /// Creates the client's side. `ticket` may be null.
  TlsSession(boost::asio::ssl::context& context, const std::string& server_name, const TlsTicket& ticket);

  /// Creates the server's side. `context` must outlive it.
  explicit TlsSession(const TlsServerContext& context);

  bool is_established() const;

  /// Processes bytes from the peer, continuing the handshake if necessary, and appends decrypted data to `plaintext`.
  /// Returns the reason why the connection has ended, or "" if it is still open.
  std::string receive(std::string_view ciphertext, std::string& plaintext);

  /// The handshake must be complete.
  void send(std::string_view plaintext);

  /// Queues a close_notify alert for the peer.
  void shut_down();

  /// Returns the bytes that the caller must now send to the peer.
  std::string take_output();

  /// Sets the ALPN protocols to offer, each preceded by a length byte (RFC 7301). Call it before the handshake.
  void offer_protocols(std::string_view list);
  /// Returns the ALPN protocol that the server chose, or "".
  std::string_view protocol() const;

  /// Returns null unless the server has offered resumption.
  TlsTicket ticket() const;

 private:
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

}  // namespace rollcall
