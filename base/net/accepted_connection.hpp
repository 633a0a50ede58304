#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/net/connection_table.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/tls/server_stream.hpp"

namespace rollcall {

/// The server's end of a stream connection, with or without TLS. It buffers the output that the client has not read
/// yet. A subclass implements the protocol.
///
/// Add it to its ConnectionTable before using it. Any call that sends or holds bytes may close it, so check is_open()
/// afterwards. Such calls do nothing once it is closed.
class AcceptedConnection : public std::enable_shared_from_this<AcceptedConnection> {
 public:
  /// `tls` is null for plain text.
  AcceptedConnection(ConnectionTable& table, FileDescriptor socket, const Address& client,
                     std::unique_ptr<TlsServerStream> tls = nullptr);
  AcceptedConnection(const AcceptedConnection&) = delete;
  AcceptedConnection& operator=(const AcceptedConnection&) = delete;
  virtual ~AcceptedConnection();

  /// Writes as much as the kernel accepts now, and buffers the rest.
  void send(std::string_view bytes);
  /// Counts memory that the protocol holds for this client's future output towards the table's `unsent_bytes`.
  void set_held_bytes(size_t bytes);
  void close();
  /// Leaves the table as close() does, but returns the socket still open.
  FileDescriptor release_socket();

  bool is_open() const { return is_open_; }
  bool has_unsent() const { return !unsent_.empty(); }
  size_t unsent_size() const { return unsent_.size() - written_; }
  bool uses_tls() const { return tls_ != nullptr; }
  /// Nothing can be sent until the TLS handshake is complete.
  bool is_handshaking() const { return tls_ && !tls_->is_established(); }
  const Address& client() const { return client_; }
  Instant last_active() const { return last_active_; }

 protected:
  /// Starts reading plain text into `room`, and later calls on_read(). Only one read may be under way.
  void read(std::span<char> room);
  bool is_reading() const { return is_reading_; }
  /// Restarts the idle timeout, and makes this the last of its client's connections to be evicted.
  void mark_active();

 private:
  friend class ConnectionTable;
  struct Socket;

  /// With TLS, `size` can be 0 although more input will come.
  virtual void on_read(size_t size, bool is_end_of_input) = 0;
  /// Called each time the kernel's send buffer is full and output must wait.
  virtual void on_write_blocked() {}
  /// Called when all buffered output has been written.
  virtual void on_drained() {}
  virtual void on_closed() {}

  /// Whether the client is waiting for the server. If so, the connection is not idle, and others are evicted first.
  virtual bool is_awaiting_reply() const { return false; }
  /// Whether the table's idle timeout does not apply.
  virtual bool has_own_timeouts() const { return false; }
  /// When there is too much unsent output, authenticated clients are disconnected last.
  virtual bool is_authenticated() const { return false; }

  void finish_read(size_t size, bool is_end_of_input);
  void read_tls(std::span<char> room);
  void on_decrypted(std::span<char> room);
  void transmit(std::string_view bytes);
  size_t write_some(std::string_view bytes);
  void await_writable();
  void write_unsent();
  void report_memory();

  ConnectionTable& table_;
  std::unique_ptr<Socket> socket_;
  std::unique_ptr<TlsServerStream> tls_;
  Address client_;
  bool is_open_ = true;
  bool is_reading_ = false;
  std::string unsent_;
  /// How much of the front of `unsent_` has been written already.
  size_t written_ = 0;
  size_t held_bytes_ = 0;

  // The table maintains these.
  ConnectionTable::List::iterator position_;
  Instant last_active_;
  std::array<size_t, ConnectionTable::resource_count> usage_{};
};

}  // namespace rollcall
