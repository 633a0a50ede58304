#include "dns/subscription/node/query_queue.hpp"

#include <utility>

#include "dns/forward/upstream.hpp"

namespace rollcall::dns {
namespace {

/// With replies of the largest size, one pod can put 1 MiB ahead of its neighbour's reply, and all pods 8 MiB.
constexpr size_t max_unacknowledged_per_client = 16;
constexpr size_t max_unacknowledged = 128;

/// While large replies of this total size wait for workers, those for a pod with many open queries are dropped.
constexpr size_t max_undelivered_bytes = 8 << 20;
constexpr size_t large_reply_size = 2048;

/// A query that has stalled this many connections fails, so that it cannot stall another.
constexpr int max_connections_lost = 2;

}  // namespace

QueryQueue::QueryQueue(std::string server_name, const InvalidationLog& invalidations, Scheduler& scheduler,
                       size_t message_ids)
    : server_name_(std::move(server_name)),
      invalidations_(invalidations),
      scheduler_(scheduler),
      message_ids_(message_ids) {}

void QueryQueue::add(RelayRequest request) {
  const Instant now = scheduler_.now();
  Queries& unsent = clients_[request.client].unsent;
  backlogged_.insert(request.client);
  const auto query = unsent.insert(unsent.end(), {std::move(request), now});
  deadlines_.set(query->deadline, query->request.admission.deadline - now,
                 [this, query] { fail(query, std::string(Attempt::timed_out)); });
  send_what_fits();
}

void QueryQueue::set_connection(ReplicaConnection* connection) {
  blame_first_unacknowledged();
  while (!sent_.empty()) {
    const auto query = std::prev(sent_.end());
    Queries& unsent = clients_[query->request.client].unsent;
    query->id.reset();
    unsent.splice(unsent.begin(), sent_, query);
    backlogged_.insert(query->request.client);
  }
  reservations_.clear();
  unacknowledged_.clear();
  std::erase_if(clients_, [](const auto& entry) { return entry.second.unsent.empty(); });
  for (auto& [address, client] : clients_) client.unacknowledged = client.reserved_ids = 0;

  connection_ = connection;
  send_what_fits();
}

void QueryQueue::blame_first_unacknowledged() {
  if (unacknowledged_.empty()) return;
  const auto query = reservations_.at(unacknowledged_.front()).query;
  if (query && ++(*query)->connections_lost == max_connections_lost)
    fail(*query, "two connections were lost before this query was answered");
}

void QueryQueue::send_what_fits() {
  if (connection_ == nullptr) return;
  bool awaits_acknowledgement = false;
  for (size_t skipped = 0; skipped < backlogged_.size();) {
    if (unacknowledged_.size() == max_unacknowledged) return connection_->ping_now();
    auto next = backlogged_.upper_bound(last_served_);
    last_served_ = next != backlogged_.end() ? *next : *backlogged_.begin();
    Client& client = clients_.at(last_served_);
    const bool has_full_window = client.unacknowledged == max_unacknowledged_per_client;
    awaits_acknowledgement |= has_full_window;
    // No client takes more than half of the message IDs that the others have left.
    if (has_full_window || client.reserved_ids >= message_ids_ - reservations_.size()) {
      ++skipped;
      continue;
    }
    skipped = 0;
    send_first(last_served_, client);
  }
  if (awaits_acknowledgement) connection_->ping_now();
}

void QueryQueue::send_first(const Address& address, Client& client) {
  const auto query = client.unsent.begin();
  sent_.splice(sent_.end(), client.unsent, query);
  if (client.unsent.empty()) backlogged_.erase(address);

  do {
    query->id = static_cast<uint16_t>(ReplicaConnection::first_query_id + next_id_++ % message_ids_);
  } while (reservations_.contains(*query->id));
  query->sent_at = scheduler_.now();
  query->sequence = invalidations_.sequence();
  reservations_.emplace(*query->id,
                        Reservation{address, connection_->send_query(*query->id, query->request.query), query});
  unacknowledged_.push_back(*query->id);
  ++client.unacknowledged;
  ++client.reserved_ids;
}

void QueryQueue::acknowledge_up_to(uint64_t number) {
  for (; !unacknowledged_.empty(); unacknowledged_.pop_front()) {
    const Reservation& oldest = reservations_.at(unacknowledged_.front());
    if (oldest.number > number) break;
    --clients_.at(oldest.client).unacknowledged;
  }
}

void QueryQueue::on_pong() {
  acknowledge_up_to(connection_->queries_before_last_pong());
  send_what_fits();
}

void QueryQueue::on_answer(uint16_t id, const dso::AnswerHead& head, std::string_view reply) {
  const auto found = reservations_.find(id);
  if (found == reservations_.end()) return;
  const Reservation reservation = found->second;
  acknowledge_up_to(reservation.number);
  if (reservation.query) deliver(*reservation.query, head, reply);
  reservations_.erase(id);
  --clients_.at(reservation.client).reserved_ids;
  forget_if_idle(reservation.client);
  send_what_fits();
}

void QueryQueue::deliver(Queries::iterator query, const dso::AnswerHead& head, std::string_view reply) {
  RelayedAnswer answer{head, query->sent_at, query->sequence};
  if (reply.size() > large_reply_size) {
    if (*undelivered_bytes_ > max_undelivered_bytes && !query->request.admission.permit.may_use_reserve)
      return fail(query, "too many large replies are waiting for this client");
    *undelivered_bytes_ += reply.size();
    answer.memory = {nullptr, [bytes = undelivered_bytes_, size = reply.size()](void*) { *bytes -= size; }};
  }
  finish(query, {.message = std::string(reply),
                 .upstream = server_name_,
                 .went_over_tcp = true,
                 .took = scheduler_.now() - query->added_at,
                 .relayed = std::make_shared<RelayedAnswer>(std::move(answer))});
}

void QueryQueue::fail_if(const std::function<bool(const RelayRequest&)>& should_fail, const std::string& failure) {
  std::vector<Queries::iterator> failing;
  const auto look_through = [&](Queries& queries) {
    for (auto query = queries.begin(); query != queries.end(); ++query) {
      if (should_fail(query->request)) failing.push_back(query);
    }
  };
  look_through(sent_);
  for (const Address& address : backlogged_) look_through(clients_.at(address).unsent);
  for (const Queries::iterator query : failing) finish(query, {.failure = failure});
}

void QueryQueue::fail(Queries::iterator query, const std::string& cause) {
  finish(query, {.failure = server_name_ + ": " + cause});
}

void QueryQueue::finish(Queries::iterator query, UpstreamResult result) {
  const RelayRequest request = std::move(query->request);
  if (query->id) {
    reservations_.at(*query->id).query.reset();
    sent_.erase(query);
  } else {
    Queries& unsent = clients_.at(request.client).unsent;
    unsent.erase(query);
    if (unsent.empty()) backlogged_.erase(request.client);
    forget_if_idle(request.client);
  }
  request.admission.release();
  request.done(std::make_shared<const UpstreamResult>(std::move(result)));
}

void QueryQueue::forget_if_idle(const Address& address) {
  const auto client = clients_.find(address);
  if (client->second.unsent.empty() && client->second.reserved_ids == 0) clients_.erase(client);
}

}  // namespace rollcall::dns
