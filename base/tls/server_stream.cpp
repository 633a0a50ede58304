#include "base/tls/server_stream.hpp"

#include <optional>
#include <utility>

#include "base/tls/session.hpp"

namespace rollcall {

/// The state that is shared with the handshake thread.
struct TlsServerStream::State {
  std::shared_ptr<const TlsServerContext> context;
  /// The first handshake step creates this, so that an idle or queued connection uses little memory.
  std::optional<TlsSession> session;
  std::string plaintext;
  bool has_ended = false;

  void receive(std::string_view ciphertext) {
    if (!session) session.emplace(*context);
    has_ended = !session->receive(ciphertext, plaintext).empty();
  }
};

TlsServerStream::TlsServerStream(std::shared_ptr<const TlsServerContext> context, const Address& client,
                                 FairQueue& queue, Scheduler& handshakes)
    : state_(std::make_shared<State>()), client_(client), queue_(queue), handshakes_(handshakes) {
  state_->context = std::move(context);
}

void TlsServerStream::receive(size_t size, Scheduler::Task done) {
  if (is_established_) {
    state_->receive({buffer_.data(), size});
    return done();
  }
  const auto work = [state = state_, received = std::string(buffer_.data(), size)] { state->receive(received); };
  const auto resume = [this, done = std::move(done)] {
    step_.reset();
    is_established_ = state_->session->is_established();
    done();
  };
  // Handshakes in progress go ahead of new ones, so that a burst of connections leaves few of them half open.
  step_ = queue_.add(client_, {handshakes_, work, resume, state_->session.has_value()});
}

bool TlsServerStream::has_plaintext() const {
  return !state_->plaintext.empty();
}

size_t TlsServerStream::take_plaintext(std::span<char> out) {
  std::string& plaintext = state_->plaintext;
  const size_t size = plaintext.copy(out.data(), out.size());
  plaintext.erase(0, size);
  if (plaintext.empty() && plaintext.capacity() > buffer_.size()) plaintext.shrink_to_fit();
  return size;
}

bool TlsServerStream::has_ended() const {
  return state_->has_ended && !has_plaintext();
}

std::string TlsServerStream::take_output() {
  return state_->session ? state_->session->take_output() : "";
}

std::string TlsServerStream::encrypt(std::string_view plaintext) {
  if (!is_established_ || plaintext.empty()) return "";
  state_->session->send(plaintext);
  return take_output();
}

std::string TlsServerStream::finish() {
  step_.reset();
  if (!std::exchange(is_established_, false)) return "";
  state_->session->shut_down();
  return take_output();
}

}  // namespace rollcall
