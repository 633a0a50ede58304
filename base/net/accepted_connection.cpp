#include "base/net/accepted_connection.hpp"

#include <sys/socket.h>

#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>

namespace rollcall {

struct AcceptedConnection::Socket : boost::asio::posix::stream_descriptor {
  using boost::asio::posix::stream_descriptor::basic_stream_descriptor;
};

AcceptedConnection::AcceptedConnection(ConnectionTable& table, FileDescriptor socket, const Address& client,
                                       std::unique_ptr<TlsServerStream> tls)
    : table_(table),
      socket_(std::make_unique<Socket>(table.loop().context(), socket.release())),
      tls_(std::move(tls)),
      client_(client) {}

AcceptedConnection::~AcceptedConnection() = default;

void AcceptedConnection::close() {
  if (!is_open_) return;
  const std::string close_notify = tls_ ? tls_->finish() : "";
  if (!close_notify.empty() && !has_unsent())
    ::send(socket_->native_handle(), close_notify.data(), close_notify.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  release_socket();
}

FileDescriptor AcceptedConnection::release_socket() {
  const auto self = shared_from_this();  // The table may hold the last reference.
  is_open_ = false;
  std::string().swap(unsent_);
  table_.remove(*this);
  on_closed();
  return FileDescriptor(socket_->release());
}

void AcceptedConnection::mark_active() {
  if (is_open_) table_.mark_active(*this);
}

void AcceptedConnection::read(std::span<char> room) {
  is_reading_ = true;
  if (tls_) return read_tls(room);
  socket_->async_read_some(boost::asio::buffer(room.data(), room.size()),
                           [self = shared_from_this()](boost::system::error_code error, size_t size) {
                             self->finish_read(size, error.failed());
                           });
}

void AcceptedConnection::finish_read(size_t size, bool is_end_of_input) {
  is_reading_ = false;
  if (is_open_) on_read(size, is_end_of_input);
}

void AcceptedConnection::read_tls(std::span<char> room) {
  // One TLS record may hold more than `room` does. The rest waits for the loop's next turn, as it would in the kernel.
  if (tls_->has_plaintext() || tls_->has_ended())
    return boost::asio::post(socket_->get_executor(), [self = shared_from_this(), room] { self->on_decrypted(room); });
  const std::span<char> ciphertext = tls_->buffer();
  socket_->async_read_some(boost::asio::buffer(ciphertext.data(), ciphertext.size()),
                           [self = shared_from_this(), this, room](boost::system::error_code error, size_t size) {
                             if (error || !is_open_) return finish_read(0, true);
                             tls_->receive(size, [this, room] { on_decrypted(room); });
                           });
}

void AcceptedConnection::on_decrypted(std::span<char> room) {
  if (!is_open_) return;
  const auto self = shared_from_this();
  const size_t size = tls_->take_plaintext(room);
  const bool has_ended = tls_->has_ended();
  table_.set_handshaking(*this, !tls_->is_established() && !has_ended);
  transmit(tls_->take_output());
  finish_read(size, has_ended);
}

void AcceptedConnection::send(std::string_view bytes) {
  tls_ ? transmit(tls_->encrypt(bytes)) : transmit(bytes);
}

void AcceptedConnection::transmit(std::string_view bytes) {
  if (bytes.empty() || !is_open_) return;
  if (!has_unsent()) {
    bytes.remove_prefix(write_some(bytes));
    if (bytes.empty() || !is_open_) return;
    await_writable();
  }
  unsent_ += bytes;
  report_memory();
}

size_t AcceptedConnection::write_some(std::string_view bytes) {
  const ssize_t written = ::send(socket_->native_handle(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (written >= 0) return static_cast<size_t>(written);
  if (errno != EAGAIN && errno != EINTR) close();
  return 0;
}

void AcceptedConnection::await_writable() {
  on_write_blocked();
  socket_->async_wait(Socket::wait_write, [self = shared_from_this()](boost::system::error_code) {
    if (self->is_open_) self->write_unsent();
  });
}

void AcceptedConnection::write_unsent() {
  written_ += write_some(std::string_view(unsent_).substr(written_));
  if (!is_open_) return;
  // Dropping the written part after every write would make a large reply take quadratic time.
  if (written_ >= unsent_.size() / 2) unsent_.substr(std::exchange(written_, 0)).swap(unsent_);
  report_memory();
  has_unsent() ? await_writable() : on_drained();
}

void AcceptedConnection::set_held_bytes(size_t bytes) {
  held_bytes_ = bytes;
  report_memory();
}

void AcceptedConnection::report_memory() {
  if (is_open_) table_.set_unsent_bytes(*this, unsent_.size() + held_bytes_);
}

}  // namespace rollcall
