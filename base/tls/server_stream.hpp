#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/limits/fair_queue.hpp"
#include "base/tls/server.hpp"

namespace rollcall {

/// The server's side of one TLS connection, without the socket. Its handshake steps wait in a FairQueue, and run on
/// another thread.
class TlsServerStream {
 public:
  TlsServerStream(std::shared_ptr<const TlsServerContext> context, const Address& client, FairQueue& queue,
                  Scheduler& handshakes);

  /// The caller reads the client's bytes into this buffer.
  std::span<char> buffer() { return buffer_; }
  /// Processes `size` bytes from buffer(). `done` is called at once if the handshake is complete, and otherwise later.
  /// Until then, only finish() may be called.
  void receive(size_t size, Scheduler::Task done);

  bool is_established() const { return is_established_; }
  bool has_plaintext() const;
  /// Moves as much decrypted input as fits into `out`, and returns its size.
  size_t take_plaintext(std::span<char> out);
  /// Returns whether the client has closed or broken the stream, and all of its input has been taken.
  bool has_ended() const;

  /// The next three functions return bytes that the caller must send to the client.
  std::string take_output();
  std::string encrypt(std::string_view plaintext);
  /// Produces the close_notify alert, and cancels any pending handshake step.
  std::string finish();

 private:
  struct State;

  std::shared_ptr<State> state_;
  Address client_;
  FairQueue& queue_;
  Scheduler& handshakes_;
  Handle step_;
  bool is_established_ = false;
  std::array<char, 4096> buffer_;
};

}  // namespace rollcall
