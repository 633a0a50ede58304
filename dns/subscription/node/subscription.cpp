#include "dns/subscription/node/subscription.hpp"

namespace rollcall::dns {
namespace {

/// A Service may lead to a hung replica again, so attempts overlap.
constexpr Duration attempt_interval = 200ms;
constexpr Duration delay_after_failure = 20ms;
constexpr size_t most_links = 12;
/// After either of these, no replica is taken to be left, and stale answers are served.
constexpr Duration search_time = 1500ms;
constexpr int most_failures = 12;
/// During an upgrade, only some replicas take subscriptions.
constexpr int refusals_until_plain = 4;
/// With the time that it takes to notice silence, this stays within the 5 s that stub resolvers wait.
constexpr Duration longest_wait_for_replica = 2500ms;
constexpr Duration oldest_query_to_resend = 5s;

}  // namespace

std::shared_ptr<Subscription> Subscription::start(std::string name, ReplicaConnection::Connect connect,
                                                  const KeyRing& keys, Scheduler& scheduler, Random random, Log log,
                                                  Limits limits) {
  std::shared_ptr<Subscription> subscription(
      new Subscription(std::move(name), std::move(connect), keys, scheduler, random, std::move(log), limits));
  scheduler.post([subscription] { subscription->begin_search(); });
  return destroy_on(scheduler, std::move(subscription));
}

Subscription::Subscription(std::string name, ReplicaConnection::Connect connect, const KeyRing& keys,
                           Scheduler& scheduler, Random random, Log log, Limits limits)
    : name_(std::move(name)),
      connect_(std::move(connect)),
      keys_(keys),
      scheduler_(scheduler),
      log_(std::move(log)),
      random_(random),
      limits_(limits) {}

void Subscription::begin_search() {
  if (search_) return;
  search_ = {scheduler_.now()};
  state_ = State::connecting;
  continue_search();
}

void Subscription::continue_search() {
  const Duration spent = scheduler_.now() - search_->since;
  if (spent >= search_time || search_->failures >= most_failures) set_state(State::unreachable);
  fail_hopeless();
  if (links_.size() < most_links) open_link();
  const Duration delay = spent < longest_wait_for_replica ? attempt_interval : random_.between(500ms, 1s);
  timer_ = scheduler_.after(delay, [this] { continue_search(); });
}

void Subscription::look_for_better_after(Duration least, Duration most) {
  timer_ = scheduler_.after(random_.between(least, most), [this] {
    if (links_.size() < most_links) open_link();
    if (state_ == State::plain) {
      plain_backoff_ = std::min<Duration>(2 * plain_backoff_, 20s);
      return look_for_better_after(plain_backoff_, plain_backoff_ * 3 / 2);
    }
    if (is_leaving_) return look_for_better_after(200ms, 500ms);
    look_for_better_after(limits_.rebalance_interval, 2 * limits_.rebalance_interval);
  });
}

void Subscription::open_link() {
  const auto link = links_.emplace(links_.end(), keys_, scheduler_);
  link->connect(connect_, {.on_status = [this, link](Instant confirmed_at) { on_status(link, confirmed_at); },
                           .on_answer = std::bind_front(&Subscription::on_answer, this),
                           .on_invalidation =
                               [this](std::span<const Tag> tags) {
                                 invalidate(tags);
                                 invalidations_.add(std::max<size_t>(tags.size(), 1));
                               },
                           .on_silence =
                               [this] {
                                 last_failure_ = "it does not answer";
                                 begin_search();
                               },
                           .on_closed = [this, link](const std::string& cause,
                                                     bool is_plain) { on_closed(link, cause, is_plain); }});
}

void Subscription::on_status(Links::iterator link, Instant confirmed_at) {
  const dso::Status status = link->status();
  if (&*link != current_) {
    if (current_ != nullptr && !search_ && !is_better(status)) {
      links_.erase(link);
      return;
    }
    switch_to(link);
  } else if (search_) {
    search_.reset();
    is_leaving_ = false;
    look_for_better_after(limits_.rebalance_interval, 2 * limits_.rebalance_interval);
  }
  confirmed_at_ = confirmed_at;
  if (!std::exchange(server_isolates_, status.isolates) && status.isolates) isolated_at_ = all_invalidated_at_.load();
  const State keyless = status.isolates ? State::needs_key : State::anonymous;
  set_state(status.is_keyed ? State::subscribed : has_key_ ? State::key_refused : keyless);
  // The delay spreads the nodes out, and gives kube-proxy time to drop the replica.
  if (status.is_stopping && !std::exchange(is_leaving_, true)) look_for_better_after(0s, 2s);
}

void Subscription::on_closed(Links::iterator link, const std::string& cause, bool is_plain) {
  const bool was_current = &*link == current_;
  last_failure_ = cause;
  links_.erase(link);
  if (was_current) {
    current_ = nullptr;
    return begin_search();
  }
  if (!search_) return;
  if (is_plain && ++search_->refusals >= refusals_until_plain) return go_plain();
  if (++search_->failures <= most_failures)
    timer_ = scheduler_.after(delay_after_failure, [this] { continue_search(); });
}

bool Subscription::is_better(const dso::Status& offered) const {
  const dso::Status& present = current_->status();
  if (offered.is_stopping || offered.is_keyed != present.is_keyed) return !offered.is_stopping && offered.is_keyed;
  // A move costs all that is cached, so it must be worth it.
  return present.is_stopping || uint64_t{offered.subscribers} * 5 / 4 + limits_.rebalance_margin < present.subscribers;
}

void Subscription::switch_to(Links::iterator link) {
  links_.remove_if([&](const ReplicaConnection& other) { return &other != &*link; });
  current_ = &*link;
  search_.reset();
  is_leaving_ = false;
  state_ = State::connecting;
  // Replicas lag one another, and this one does not know what we hold.
  invalidate({});
  look_for_better_after(limits_.rebalance_interval, 2 * limits_.rebalance_interval);
  fail_hopeless();
  for (auto& [id, pending] : pending_) send(id, pending);
}

void Subscription::go_plain() {
  links_.clear();
  current_ = nullptr;
  search_.reset();
  server_isolates_ = false;
  invalidate({});
  set_state(State::plain);
  fail_hopeless();
  plain_backoff_ = 500ms;
  look_for_better_after(plain_backoff_, 2 * plain_backoff_);
}

void Subscription::set_state(State state) {
  if (state_.exchange(state) == state) return;
  if (state == State::subscribed) log_.info("subscribed to {}", name_);
  if (state == State::anonymous)
    log_.info("subscribed to {}, without a key, so it sees this node and not its pods", name_);
  if (state == State::key_refused)
    log_.warning("subscribed to {}, but it does not know our key, so it sees this node and not its pods", name_);
  if (server_isolates_ && (state == State::key_refused || state == State::needs_key))
    log_.error(
        "{} isolates tenants, so pods see only shared names until it and this node have the same key in "
        "ROLLCALL_CACHE_KEY_FILE",
        name_);
  if (state == State::plain) log_.info("{} takes no subscriptions, so this is a plain cache", name_);
  if (state == State::unreachable)
    log_.warning("cannot subscribe to {}: {}. Expired answers are served stale", name_, last_failure_);
}

void Subscription::fetch(std::string query, bool has_stale_answer, Permit permit, PendingLookups::Done done) {
  scheduler_.post_in_batch(
      [this, query = std::move(query), has_stale_answer, permit, done = std::move(done)]() mutable {
        if (pending_.size() == limits_.message_ids) {
          limit_.release(permit);
          return done(std::make_shared<const UpstreamResult>(UpstreamResult{.failure = "no message ID is free"}));
        }
        do {
          last_id_ = static_cast<uint16_t>(ReplicaConnection::first_query_id + ++id_count_ % limits_.message_ids);
        } while (pending_.contains(last_id_));
        Pending& pending =
            pending_[last_id_] = {std::move(query), has_stale_answer, permit, std::move(done), scheduler_.now()};
        if (should_give_up(pending)) return finish(last_id_, {.failure = name_ + ": " + last_failure_});
        if (current_ != nullptr) send(last_id_, pending);
      });
}

void Subscription::send(uint16_t id, Pending& pending) {
  pending.sent_at = scheduler_.now();
  pending.sequence = sequence_;
  current_->send_query(id, pending.query);
}

void Subscription::on_answer(uint16_t id, const dso::AnswerHead& head, std::string_view reply) {
  const auto pending = pending_.find(id);
  if (pending == pending_.end()) return;
  finish(id, {.message = std::string(reply),
              .upstream = name_,
              .went_over_tcp = true,
              .took = scheduler_.now() - pending->second.since,
              .relayed = std::make_shared<RelayedAnswer>(
                  RelayedAnswer{head, pending->second.sent_at, pending->second.sequence})});
}

void Subscription::finish(uint16_t id, UpstreamResult result) {
  const auto node = pending_.extract(id);
  limit_.release(node.mapped().permit);
  node.mapped().done(std::make_shared<const UpstreamResult>(std::move(result)));
}

bool Subscription::should_give_up(const Pending& pending) const {
  const Instant now = scheduler_.now();
  if (is_bypassed() || now - pending.since > oldest_query_to_resend) return true;
  return search_ && state_ == State::unreachable &&
         (pending.has_stale_answer || now - search_->since >= longest_wait_for_replica);
}

void Subscription::fail_hopeless() {
  for (auto next = pending_.begin(); next != pending_.end();) {
    const auto& [id, pending] = *next++;
    if (should_give_up(pending)) finish(id, {.failure = name_ + ": " + last_failure_});
  }
}

void Subscription::invalidate(std::span<const Tag> tags) {
  ++sequence_;
  if (tags.empty()) all_invalidated_at_ = sequence_;
  for (const Tag tag : tags) invalidated_at_[tag % invalidated_at_.size()] = sequence_;
}

}  // namespace rollcall::dns
