#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/limits/fair_queue.hpp"
#include "base/tls/server.hpp"

namespace rollcall {

/// The server's side of one TLS connection, without the socket. The steps of its handshake wait their turn in a queue,
/// and run on another thread.
class TlsServerStream {
 public:
  TlsServerStream(std::shared_ptr<const TlsServerContext> context, const Address& client, FairQueue& queue,
                  Scheduler& handshakes);

  /// Where to put the bytes from the client.
  std::span<char> buffer() { return buffer_; }
  /// Takes `size` bytes from buffer(). `done` is called at once if the handshake is over, and otherwise later. Until
  /// then only finish() may be called.
  void receive(size_t size, Scheduler::Task done);

  bool is_established() const { return is_established_; }
  bool has_plaintext() const;
  /// Moves what fits to `out`, and returns how much that was.
  size_t take_plaintext(std::span<char> out);
  /// The client has closed the stream or broken it, and all that it said has been taken.
  bool has_ended() const;

  /// These three return the bytes that are now due to the client.
  std::string take_output();
  std::string encrypt(std::string_view plaintext);
  /// Also cancels a step of the handshake.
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
