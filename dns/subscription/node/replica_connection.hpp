#pragma once

#include "base/loop/scheduler.hpp"
#include "dns/forward/connection.hpp"
#include "dns/subscription/protocol/messages.hpp"
#include "dns/subscription/protocol/shared_secrets.hpp"

namespace rollcall::dns {

/// A node cache's connection to one replica. It does the handshake, sends the pings, and parses what comes back.
class ReplicaConnection {
 public:
  using Connect = std::function<std::shared_ptr<UpstreamConnection>(UpstreamConnection::Callbacks)>;

  /// `on_status` and `on_closed` may destroy the connection.
  struct Listener {
    /// The replica has accepted us, or answered a ping. It has reported every change from before `confirmed_at`.
    std::function<void(Instant confirmed_at)> on_status;
    std::function<void(uint16_t id, const dso::AnswerHead&, std::string_view reply)> on_answer;
    /// An empty list stands for every tag.
    std::function<void(std::span<const Tag>)> on_invalidation;
    /// A ping is overdue. The connection stays open, since the replica may yet answer.
    std::function<void()> on_unresponsive;
    /// `is_plain` means that the server answered, but does not support subscriptions.
    std::function<void(const std::string& cause, bool is_plain)> on_closed;
  };

  /// Lower message IDs are for the handshake and the pings.
  static constexpr uint16_t first_query_id = 2;

  ReplicaConnection(const SharedSecrets& secrets, Scheduler& scheduler) : secrets_(secrets), scheduler_(scheduler) {}
  ReplicaConnection(const ReplicaConnection&) = delete;
  ReplicaConnection& operator=(const ReplicaConnection&) = delete;
  ~ReplicaConnection();

  void connect(const Connect& connect, Listener listener);

  // The rest may be used after the first `on_status`.

  const dso::Status& status() const { return status_; }
  /// Returns how many queries have been sent, this one included.
  uint64_t send_query(uint16_t id, std::string_view query);
  /// Sends a ping ahead of its time, unless one is under way.
  void ping_now();
  /// The replica has read at least this many queries.
  uint64_t queries_before_last_pong() const { return queries_before_last_pong_; }

 private:
  void request(dso::Kind kind, std::string_view data);
  void ping();
  void check_silence();
  void on_message(std::string_view wire);
  void on_response(const dso::Message& message);
  void on_answer_head(const dso::Message& message);
  void on_invalidation(std::string_view data) const;
  void close(const std::string& cause, bool is_plain = false) const;

  const SharedSecrets& secrets_;
  Scheduler& scheduler_;
  Listener listener_;
  std::shared_ptr<UpstreamConnection> connection_;
  std::string challenge_;
  dso::Status status_;
  bool is_connected_ = false;
  bool is_subscribed_ = false;

  /// The handshake message or ping that awaits its response. There is at most one.
  std::optional<dso::Kind> requested_;
  Instant requested_at_;
  uint64_t queries_sent_ = 0;
  uint64_t queries_before_request_ = 0;
  uint64_t queries_before_last_pong_ = 0;
  Instant last_heard_;
  Instant last_proof_;
  /// The answer whose reply is the next message.
  std::optional<std::pair<uint16_t, dso::AnswerHead>> answer_;
  Handle timer_;
};

}  // namespace rollcall::dns
