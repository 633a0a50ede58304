#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rollcall::dns {

/// The client's side of the protocol on one connection to an upstream: DNS over TCP, HTTP/1.1 or HTTP/2. A session does
/// no I/O. Its owner passes it the bytes that arrive, and sends the bytes that it produces.
class Session {
 public:
  /// Identifies one outstanding query: its DNS message ID, or its HTTP/2 stream.
  using StreamId = int32_t;

  struct Result {
    StreamId stream = 0;
    /// The reply, or empty if the query failed.
    std::string message = {};
    std::string failure = {};
    /// The server has not acted on the query, so it is safe to send again.
    bool was_refused = false;
  };

  virtual ~Session() = default;

  /// How many queries the server works on at once, on one connection.
  virtual size_t stream_limit() const { return 1; }
  /// False until an HTTP/2 server has sent its settings.
  virtual bool knows_stream_limit() const { return true; }
  /// Whether another query would be within the stream limit.
  virtual bool has_room() const = 0;
  /// Whether the session takes no more queries. Those that are outstanding may still be answered.
  virtual bool is_ending() const = 0;

  /// Adds a query, whose message ID must be 0, to the output.
  virtual StreamId start(std::string_view query) = 0;
  /// Gives up on a query. A result for it may still arrive.
  virtual void cancel(StreamId stream) = 0;

  virtual void receive(std::string_view bytes) = 0;
  /// Returns the bytes that are ready to be sent to the server.
  virtual std::string take_output() = 0;
  std::vector<Result> take_results() { return std::exchange(results_, {}); }
  /// The protocol error that has made the connection unusable, or "".
  const std::string& failure() const { return failure_; }

 protected:
  void report(Result result) { results_.push_back(std::move(result)); }
  void fail(std::string cause) {
    if (failure_.empty()) failure_ = std::move(cause);
  }

 private:
  std::vector<Result> results_;
  std::string failure_;
};

}  // namespace rollcall::dns
