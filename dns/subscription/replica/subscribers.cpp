#include "dns/subscription/replica/subscribers.hpp"

#include "dns/wire/framing.hpp"

namespace rollcall::dns {
namespace {

/// A node cache with more unsent invalidations than this is told to expire everything instead.
constexpr size_t max_pending_tags = 2048;
/// A node cache proves its secret twice a minute. This limit makes a withdrawn secret stop working on open connections
/// too.
constexpr Duration proof_lifetime = 2min;
/// Without the secret, all of a node's pods are one client to `max_concurrent`. These limits keep the node below the
/// usual setting of 1000, and each of its pods well below that.
constexpr size_t max_waiting_for_node = 768;
constexpr size_t max_waiting_for_pod = 256;
/// Thousands of one pod's queries can stop waiting at once. Their replies could exceed the limit on unsent bytes, and
/// cost the whole node its connection. So while this much output is unsent, the large replies of such a burst are
/// dropped, but for its last few.
constexpr size_t max_late_output = 256 << 10;
constexpr size_t late_burst = 16;
constexpr Duration prompt_burst = 500ms;

}  // namespace

std::string ReplicaHandshake::answer(std::string_view packet, const Address& node, SubscriptionHub& hub) {
  const auto message = dso::Message::parse(packet);
  if (!message || message->is_response) return "";
  if (message->kind == dso::Kind::hello && message->data == dso::version) {
    challenge = fmt::format("{:016x}{:016x}", unpredictable_number(), unpredictable_number());
    return message->response(challenge).to_wire();
  }
  if (message->kind != dso::Kind::subscribe || challenge.empty()) return "";
  is_authenticated = hub.secrets.verify(challenge, message->data);
  slot = hub.admit(node, is_authenticated);
  return message->response(hub.status(is_authenticated).to_wire(), slot ? Rcode::no_error : Rcode::refused).to_wire();
}

Subscribers::Subscribers(SubscriptionHub& hub, Responder& responder, Scheduler& scheduler, Random random, Limits limits)
    : hub_(hub),
      responder_(responder),
      scheduler_(scheduler),
      random_(random),
      interest_(limits.tags, limits.pairs),
      message_cost_(Duration(1s) / static_cast<int>(limits.prompt_messages)),
      reply_(std::make_unique_for_overwrite<char[]>(max_message_size)) {}

std::shared_ptr<Subscribers::Session> Subscribers::add(const SocketAddress& node, ReplicaHandshake handshake,
                                                       std::shared_ptr<const Route> route, Scheduler::Task on_output) {
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<Interest::Slot>(sessions_.size()));
    sessions_.push_back(nullptr);
  }
  const Interest::Slot slot = free_slots_.back();
  auto session =
      std::make_shared<Session>(*this, slot, node, std::move(handshake), std::move(route), std::move(on_output));
  free_slots_.pop_back();
  sessions_[slot] = session.get();
  return session;
}

void Subscribers::invalidate(const Invalidation& invalidation, Instant changed_at) {
  for (const Tag tag : invalidation.tags) tell_holders(tag, changed_at);
  if (!invalidation.is_total) return;
  interest_.clear();
  for (Session* session : sessions_) {
    if (session == nullptr) continue;
    schedule_flush(*session, changed_at);
    session->pending_ = Invalidation::total();
  }
}

void Subscribers::note_interest(Validity& validity, Interest::Slot slot, const Address& client) {
  if (validity.scope == Validity::Scope::this_query) return;
  // Evicting a tag also expires the unrelated entries that share its hash in a node cache. So a flooding client may
  // cache only a few of its replies, which is still enough for a name that it asks again and again.
  constexpr size_t one_kept_in = 64;
  if (interest_.is_flooding(client, validity) && random_.below(one_kept_in) != 0)
    return validity.narrow(Validity::Scope::this_query);
  for (const Tag tag : validity.tags) interest_.add(tag, slot, client);
  while (const auto tag = interest_.excess(static_cast<Tag>(random_.next()))) tell_holders(*tag, scheduler_.now());
}

void Subscribers::tell_holders(Tag tag, Instant changed_at) {
  for (const Interest::Slot slot : interest_.take(tag)) {
    if (sessions_[slot] == nullptr) continue;
    schedule_flush(*sessions_[slot], changed_at);
    sessions_[slot]->pending_.add(tag, max_pending_tags);
  }
}

void Subscribers::schedule_flush(Session& session, Instant changed_at) {
  if (!session.pending_.empty()) return;
  session.changed_at_ = changed_at;
  session.flush_due_ = changed_at + (count_message(changed_at) ? batching_delay : 0s);
  const auto earlier = std::find_if(flushes_.rbegin(), flushes_.rend(),
                                    [&](const Flush& other) { return other.due <= session.flush_due_; });
  const bool is_first = earlier == flushes_.rend();
  flushes_.insert(earlier.base(), {session.flush_due_, session.slot_});
  if (is_first) wake_at(session.flush_due_);
}

bool Subscribers::count_message(Instant now) {
  // The upper bound makes the batching end soon after the changes do.
  bucket_empty_at_ =
      std::clamp(bucket_empty_at_ + message_cost_, now + message_cost_, now + message_cost_ + 2 * prompt_burst);
  return bucket_empty_at_ > now + prompt_burst;
}

void Subscribers::wake_at(Instant due) {
  flush_timer_ = scheduler_.after(std::max<Duration>(due - scheduler_.now(), 0s), [this] { flush_due_sessions(); });
}

void Subscribers::flush_due_sessions() {
  const Instant now = scheduler_.now();
  while (!flushes_.empty() && flushes_.front().due <= now) {
    Session* const session = sessions_[flushes_.front().slot];
    flushes_.pop_front();
    // A reply may have taken those invalidations along, and any newer ones have their own place in the queue.
    if (session != nullptr && !session->pending_.empty() && session->flush_due_ <= now)
      session->shared_from_this()->on_output_();
  }
  if (!flushes_.empty()) wake_at(flushes_.front().due);
}

Subscribers::Session::Session(Subscribers& owner, Interest::Slot slot, const SocketAddress& node,
                              ReplicaHandshake handshake, std::shared_ptr<const Route> route, Scheduler::Task on_output)
    : owner_(owner),
      slot_(slot),
      node_(node),
      handshake_(std::move(handshake)),
      route_(std::move(route)),
      on_output_(std::move(on_output)),
      last_heard_(owner.scheduler_.now()),
      last_proof_(last_heard_) {}

Subscribers::Session::~Session() {
  owner_.sessions_[slot_] = nullptr;
  owner_.free_slots_.push_back(slot_);
  if (owner_.free_slots_.size() == owner_.sessions_.size()) owner_.interest_.clear();
}

bool Subscribers::Session::receive(std::string_view bytes) {
  constexpr size_t largest_message = max_query_size + 64;
  last_heard_ = owner_.scheduler_.now();
  if (!route_->router || (last_heard_ - last_proof_ > proof_lifetime && !set_authenticated(false))) return false;

  if (!input_.empty()) bytes = input_.append(bytes);
  while (announced_size(bytes).value_or(0) <= largest_message) {
    const auto frame = take_frame(bytes);
    if (!frame) {
      std::string(bytes).swap(input_);
      return true;
    }
    const auto message = dso::Message::parse(*frame);
    if (!message || message->is_response || !handle(*message)) return false;
  }
  return false;
}

bool Subscribers::Session::handle(const dso::Message& message) {
  if (message.kind == dso::Kind::query) {
    const auto query = dso::RelayedQuery::parse(message.data);
    if (query) answer(message.id, *query);
    return query.has_value();
  }
  if (message.kind == dso::Kind::subscribe) {
    last_proof_ = last_heard_;
    if (!set_authenticated(owner_.hub_.secrets.verify(handshake_.challenge, message.data))) return false;
  } else if (message.kind != dso::Kind::ping) {
    return false;
  }
  write_invalidations();
  append_frame(output_, message.response(owner_.hub_.status(is_authenticated()).to_wire()).to_wire());
  return true;
}

/// Returns false if there is no free slot for a subscriber of the new kind.
bool Subscribers::Session::set_authenticated(bool is_authenticated) {
  if (std::exchange(handshake_.is_authenticated, is_authenticated) == is_authenticated) return true;
  owner_.schedule_flush(*this, last_heard_);
  pending_ = Invalidation::total();  // Its replies were made for other clients.
  handshake_.slot.reset();
  handshake_.slot = owner_.hub_.admit(node_.address, is_authenticated);
  return handshake_.slot != nullptr;
}

bool Subscribers::Session::may_wait(const Address& client) const {
  if (is_authenticated()) return true;
  const auto waiting = waiting_.find(client);
  return waiting_in_all_ < max_waiting_for_node && (waiting == waiting_.end() || waiting->second < max_waiting_for_pod);
}

void Subscribers::Session::answer(uint16_t id, const dso::RelayedQuery& query) {
  const auto validity = std::make_shared<Validity>();
  if (!query.is_cacheable) validity->narrow(Validity::Scope::this_query);
  const Address client = query.client.address.is_unspecified() ? node_.address : query.client.address;
  const Arrival arrival{.client = is_authenticated() ? SocketAddress{client, query.client.port} : node_,
                        .transport = query.transport,
                        .time = last_heard_,
                        .validity = validity.get(),
                        .may_wait = may_wait(client),
                        .is_anonymous = !is_authenticated()};
  bool is_waiting = false;
  const auto answer_later = [&]() -> Responder::Deliver {
    is_waiting = true;
    ++waiting_[client];
    ++waiting_in_all_;
    return [weak = weak_from_this(), id, validity, client](std::string_view reply) {
      if (const auto self = weak.lock()) self->write_late_answer(id, client, *validity, reply);
    };
  };
  char* const reply = owner_.reply_.get();
  const size_t size =
      owner_.responder_.respond(route_->router, query.packet, arrival, {reply, max_message_size}, answer_later);
  // The records that were read so far may change while the query waits. Noting interest now makes the invalidation
  // reach the node cache before the reply does.
  if (is_waiting) return note_interest(*validity, client);
  write_answer(id, client, *validity, {reply, size});
}

void Subscribers::Session::write_late_answer(uint16_t id, const Address& client, const Validity& validity,
                                             std::string_view reply) {
  const size_t still_waiting = --waiting_[client];
  if (still_waiting == 0) waiting_.erase(client);
  --waiting_in_all_;
  const bool is_dropped =
      output_.size() > max_late_output && reply.size() > classic_udp_size && still_waiting >= late_burst;
  write_answer(id, client, validity, is_dropped ? "" : reply);
  on_output_();
}

void Subscribers::Session::note_interest(Validity& validity, const Address& client) {
  owner_.note_interest(validity, slot_, is_authenticated() ? client : node_.address);
}

void Subscribers::Session::write_answer(uint16_t id, const Address& client, Validity validity, std::string_view reply) {
  // Without the secret, all of the node's pods are one client, so they may all share the reply.
  if (!is_authenticated() && validity.scope == Validity::Scope::client) validity.scope = Validity::Scope::everyone;
  note_interest(validity, client);
  // A reply that is not stored needs no tags, and they would show which records were read for it.
  if (validity.scope == Validity::Scope::this_query) validity.tags.clear();
  const std::string head = dso::AnswerHead{!reply.empty(), std::move(validity)}.to_wire();
  append_frame(output_, dso::Message{id, dso::Kind::query}.response(head).to_wire());
  if (!reply.empty()) append_frame(output_, reply);
}

void Subscribers::Session::write_invalidations() {
  if (pending_.empty()) return;
  owner_.hub_.invalidations_sent += std::max<size_t>(pending_.tags.size(), 1);
  owner_.hub_.invalidation_delays.record_from_any_thread(owner_.scheduler_.now() - changed_at_);
  const std::string tags = dso::tags_to_wire(std::exchange(pending_, {}).tags);
  append_frame(output_, dso::Message{0, dso::Kind::invalidate, tags}.to_wire());
}

std::string Subscribers::Session::take_output() {
  write_invalidations();
  return std::exchange(output_, {});
}

}  // namespace rollcall::dns
