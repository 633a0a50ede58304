#pragma once

#include "dns/forward/link.hpp"
#include "dns/wire/framing.hpp"

namespace rollcall::dns {

/// One TCP or TLS connection to an upstream. Its callbacks run only from the event loop, and never after it is closed.
class UpstreamConnection {
 public:
  struct Callbacks {
    /// Called when the connection is established, and whenever it has finished sending.
    std::function<void()> on_writable;
    std::function<void(std::string_view)> on_message;
    /// Called after the connection has been closed.
    std::function<void(const std::string& cause)> on_error;
    /// If set, gets what arrives in place of `on_message`, for a protocol with its own framing.
    std::function<void(std::string_view)> on_bytes = {};
    /// If set, says whether more messages are due.
    std::function<bool()> awaits_more = {};
  };

  /// Starts connecting.
  static std::shared_ptr<UpstreamConnection> open(EventLoop& loop, const LinkOptions& options,
                                                  const std::optional<TlsTarget>& tls, Callbacks callbacks);

  virtual ~UpstreamConnection() = default;
  virtual bool is_writable() const = 0;
  /// Call this only after the first `on_writable`. A message is queued behind any that are still being sent.
  void send(std::string_view message) { send_bytes(framed(message)); }
  /// The same, for bytes that have their framing already.
  virtual void send_bytes(std::string bytes) = 0;
  virtual void close() = 0;

  /// Null unless it is TLS, and the server has offered resumption.
  virtual TlsTicket ticket() const = 0;
  /// The application protocol that the TLS handshake settled on, or "".
  virtual std::string_view protocol() const = 0;
};

}  // namespace rollcall::dns
