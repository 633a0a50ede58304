#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/tls/client.hpp"

struct ssl_session_st;

namespace rollcall {

class TlsServerContext;

/// What lets a later connection to the same server skip the certificates (RFC 8446 section 2.2).
using TlsTicket = std::shared_ptr<const ssl_session_st>;

/// One side of a TLS connection, without the socket: bytes go in and bytes come out. So the costly steps
/// of a handshake can run on another thread. One thread may use it at a time.
class TlsSession {
 public:
  /// `ticket` may be null.
  TlsSession(boost::asio::ssl::context& context, const std::string& server_name, const TlsTicket& ticket);

  /// The server's side. `context` must outlive it.
  explicit TlsSession(const TlsServerContext& context);

  bool is_established() const;

  /// Takes bytes from the peer, goes on with the handshake, and appends what it can decrypt to `plaintext`.
  /// Returns why the connection is over, or "" while it is not.
  std::string receive(std::string_view ciphertext, std::string& plaintext);

  /// It must be established.
  void send(std::string_view plaintext);

  /// Tells the peer that nothing more will come.
  void shut_down();

  /// The bytes that are now due to the peer.
  std::string take_output();

  /// Before the handshake: the application protocols to offer, each after a byte with its length (RFC 7301).
  void offer_protocols(std::string_view list);
  /// The one that the server chose, or "".
  std::string_view protocol() const;

  /// Null unless the server has offered resumption.
  TlsTicket ticket() const;

 private:
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

}  // namespace rollcall
