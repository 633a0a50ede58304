#include "dns/subscription/node/replica_connection.hpp"

#include "dns/wire/bytes.hpp"

namespace rollcall::dns {
namespace {

constexpr uint16_t control_id = 1;
constexpr Duration handshake_timeout = 4s;
/// A cached TTL counts down from when the last answered ping was sent. With pings less than a second apart, even a TTL
/// of 1 never runs out.
constexpr Duration ping_interval = 750ms;
constexpr Duration silence_timeout = 1s;
/// By then the replica has closed its end, if it is alive.
constexpr Duration dead_after = 30s;
constexpr Duration proof_interval = 30s;
/// This one applies while the replica refuses our secret, which it may learn at any moment.
constexpr Duration short_proof_interval = 2s;

}  // namespace

ReplicaConnection::~ReplicaConnection() {
  if (connection_) connection_->close();
}

void ReplicaConnection::connect(const Connect& connect, Listener listener) {
  listener_ = std::move(listener);
  const auto on_writable = [this] {
    if (!std::exchange(is_connected_, true)) request(dso::Kind::hello, dso::version);
  };
  try {
    connection_ = connect({on_writable, [this](std::string_view wire) { on_message(wire); },
                           [this](const std::string& cause) { close(cause); }});
    timer_ = scheduler_.after(handshake_timeout, [this] { close("it does not answer"); });
  } catch (const std::exception& error) {
    timer_ = scheduler_.after(0s, [this, cause = std::string(error.what())] { close(cause); });
  }
}

uint64_t ReplicaConnection::send_query(uint16_t id, std::string_view query) {
  connection_->send(dso::Message{id, dso::Kind::query, query}.to_wire());
  return ++queries_sent_;
}

void ReplicaConnection::ping_now() {
  if (!requested_) ping();
}

void ReplicaConnection::request(dso::Kind kind, std::string_view data) {
  requested_ = kind;
  requested_at_ = scheduler_.now();
  queries_before_request_ = queries_sent_;
  if (kind == dso::Kind::subscribe) last_proof_ = requested_at_;
  connection_->send(dso::Message{control_id, kind, data}.to_wire());
}

void ReplicaConnection::ping() {
  const bool is_refused = !status_.is_authenticated && !secrets_.empty();
  if (scheduler_.now() - last_proof_ >= (is_refused ? short_proof_interval : proof_interval)) {
    request(dso::Kind::subscribe, secrets_.prove(challenge_));
  } else {
    request(dso::Kind::ping, "");
  }
  timer_ = scheduler_.after(silence_timeout, [this] { check_silence(); });
}

/// A replica that is late with a ping but sends other messages is only busy, and leaving it would add to its work.
void ReplicaConnection::check_silence() {
  const Instant now = scheduler_.now();
  if (now - requested_at_ >= dead_after) return close("it does not answer");
  timer_ = scheduler_.after(silence_timeout / 4, [this] { check_silence(); });
  if (now - last_heard_ >= silence_timeout) listener_.on_unresponsive();
}

void ReplicaConnection::on_message(std::string_view wire) {
  last_heard_ = scheduler_.now();
  if (const auto answer = std::exchange(answer_, std::nullopt))
    return listener_.on_answer(answer->first, answer->second, wire);

  const auto message = dso::Message::parse(wire);
  const bool is_expected = message && message->is_response && message->id == control_id && message->kind == requested_;
  if (requested_ == dso::Kind::hello && (!is_expected || message->rcode != Rcode::no_error))
    return close("it takes no subscriptions", /*is_plain=*/true);
  if (is_expected) return on_response(*message);
  if (message && is_subscribed_ && message->kind == dso::Kind::query) return on_answer_head(*message);
  if (message && is_subscribed_ && message->kind == dso::Kind::invalidate && message->data.size() % sizeof(Tag) == 0)
    return on_invalidation(message->data);
  close("it sent a message that makes no sense");
}

void ReplicaConnection::on_response(const dso::Message& message) {
  requested_.reset();
  if (message.kind == dso::Kind::hello) {
    challenge_ = message.data;
    return request(dso::Kind::subscribe, secrets_.prove(challenge_));
  }
  const auto status = dso::Status::parse(message.data);
  if (message.rcode != Rcode::no_error || !status) return close("it has no room for another subscriber");
  status_ = *status;
  is_subscribed_ = true;
  queries_before_last_pong_ = queries_before_request_;
  timer_ = scheduler_.after(requested_at_ + ping_interval - last_heard_, [this] { ping(); });
  const auto on_status = listener_.on_status;
  on_status(requested_at_);
}

void ReplicaConnection::on_answer_head(const dso::Message& message) {
  std::string_view data = message.data;
  const auto head = dso::AnswerHead::take(data);
  if (!head) return close("it sent a malformed answer");
  if (!head->has_reply) return listener_.on_answer(message.id, *head, "");
  answer_.emplace(message.id, *head);
}

void ReplicaConnection::on_invalidation(std::string_view data) const {
  std::vector<Tag> tags;
  for (size_t at = 0; at < data.size(); at += sizeof(Tag)) tags.push_back(load32(&data[at]));
  listener_.on_invalidation(tags);
}

void ReplicaConnection::close(const std::string& cause, bool is_plain) const {
  const auto on_closed = listener_.on_closed;
  on_closed(cause, is_plain);
}

}  // namespace rollcall::dns
