#include "dns/subscription/node/subscription.hpp"

#include <algorithm>
#include <utility>

namespace rollcall::dns {
namespace {

/// The Service may lead to a hung replica again, so a search does not wait for one attempt before it makes the next.
constexpr Duration attempt_interval = 200ms;
constexpr Duration delay_after_failure = 20ms;
constexpr size_t max_open_connections = 12;

/// After this time or this many failed attempts, no replica is assumed to be left, and stale answers are served.
constexpr Duration search_time = 1500ms;
constexpr int max_failures = 12;
/// Within these two limits, a search passes over an imperfect replica in the hope of a better one.
constexpr Duration choosy_time = 300ms;
constexpr int choosy_attempts = 4;
/// While CoreDNS is being replaced, only some of the Service's pods take subscriptions.
constexpr int plain_servers_until_plain = 4;
/// Together with the time that it takes to notice a hung replica, this stays within the 5 s that stub resolvers wait.
constexpr Duration longest_wait_for_replica = 2500ms;

constexpr Duration failure_report_interval = 30s;

}  // namespace

std::shared_ptr<Subscription> Subscription::start(std::string name, ReplicaConnection::Connect connect,
                                                  const SharedSecrets& secrets, Scheduler& scheduler, Random random,
                                                  Log log, Limits limits) {
  std::shared_ptr<Subscription> subscription(
      new Subscription(std::move(name), std::move(connect), secrets, scheduler, random, std::move(log), limits));
  scheduler.post([subscription] {
    subscription->failure_report_ =
        subscription->scheduler_.every(failure_report_interval, [self = subscription.get()] { self->log_failures(); });
    subscription->begin_search();
  });
  return destroy_on(scheduler, std::move(subscription));
}

Subscription::Subscription(std::string name, ReplicaConnection::Connect connect, const SharedSecrets& secrets,
                           Scheduler& scheduler, Random random, Log log, Limits limits)
    : name_(std::move(name)),
      connect_(std::move(connect)),
      secrets_(secrets),
      scheduler_(scheduler),
      random_(random),
      log_(std::move(log)),
      limits_(limits) {}

void Subscription::begin_search() {
  if (search_) return;
  search_ = {scheduler_.now()};
  set_state(State::connecting);
  continue_search();
}

void Subscription::continue_search() {
  const Duration spent = scheduler_.now() - search_->since;
  if (spent >= search_time || search_->failures >= max_failures) set_state(State::unreachable);
  fail_hopeless_queries();
  open_connection();
  const Duration delay = spent < longest_wait_for_replica ? attempt_interval : random_.between(500ms, 1s);
  next_attempt_ = scheduler_.after(delay, [this] { continue_search(); });
}

void Subscription::note_failed_attempt() {
  if (search_ && ++search_->failures <= max_failures)
    next_attempt_ = scheduler_.after(delay_after_failure, [this] { continue_search(); });
}

void Subscription::look_for_better_replica(int attempt) {
  next_attempt_ = scheduler_.after(delay_before_look(attempt), [this, attempt] {
    open_connection();
    look_for_better_replica(attempt + 1);
  });
}

Duration Subscription::delay_before_look(int attempt) {
  const auto around = [this](Duration mean) { return random_.between(mean / 2, mean * 3 / 2); };
  const auto doubled = [](Duration first, int times, Duration most) {
    return std::min<Duration>(first * (1 << std::clamp(times, 0, 10)), most);
  };
  if (current_ == nullptr) return around(doubled(750ms, attempt, 20s));
  if (rank_->is_perfect()) return limits_.rebalance_interval + around(limits_.rebalance_interval) / 2;

  // A broken watch usually resumes within seconds, and kube-proxy needs a moment to drop a replica that is stopping.
  if (attempt == 0 && rank_->has_data) return rank_->is_current ? around(1s) : 2s + around(1s);
  // kube-proxy picks a replica at random, so it takes many attempts to be sure of meeting the only good one. When the
  // API server is down there is none, and every node looks at once. The pace therefore depends on the number of
  // subscribers, so that those of one replica make at most 2,000 attempts a second, and then it backs off.
  constexpr int quick_attempts = 24;
  const Duration pace = std::max<Duration>(450ms, 500us * current_->status().subscribers);
  return around(doubled(pace, attempt - quick_attempts, pace * (rank_->has_data ? 16 : 4)));
}

void Subscription::open_connection() {
  if (connections_.size() == max_open_connections) return;
  const auto connection = connections_.emplace(connections_.end(), secrets_, scheduler_);
  connection->connect(connect_, {.on_status = std::bind_front(&Subscription::on_status, this, connection),
                                 .on_answer = std::bind_front(&QueryQueue::on_answer, &queries_),
                                 .on_invalidation =
                                     [this, connection](std::span<const Tag> tags) {
                                       if (&*connection == current_) on_invalidation(tags);
                                     },
                                 .on_unresponsive =
                                     [this] {
                                       if (!search_) last_failure_ = "it does not answer";
                                       begin_search();
                                     },
                                 .on_closed = std::bind_front(&Subscription::on_closed, this, connection)});
}

void Subscription::on_status(Connections::iterator connection, Instant confirmed_at) {
  const dso::Status status = connection->status();
  const ReplicaRank rank = ReplicaRank::of(status, has_secret_);
  if (&*connection != current_) {
    failed_connections_ = 0;
    if (!is_worth_taking(status)) {
      if (!rank.has_data) last_failure_ = "it has not synced with the API server";
      connections_.erase(connection);
      // The Service no longer leads only to plain servers, and ordinary queries fail at this replica.
      if (state_ == State::plain) return look_for_better_replica(1);
      return note_failed_attempt();
    }
    switch_to(connection);
  }

  // The replica reports no change to what was fetched before it had data.
  if (rank_ && !rank_->has_data && rank.has_data) invalidations_.stop_tracking();
  invalidations_.set_isolates(status.isolates);
  const Isolation unless_on = status.observes ? Isolation::observing : Isolation::off;
  isolation_ = status.isolates ? Isolation::on : unless_on;
  if (rank.has_data) invalidations_.confirm(confirmed_at);
  hides_own_names_ = status.isolates && !status.is_authenticated;
  set_state(state_with(status));

  const bool is_new = !rank_;
  const bool has_changed = std::exchange(rank_, rank) != rank;
  if (std::exchange(search_, std::nullopt) || has_changed) look_for_better_replica(0);
  is_new ? queries_.set_connection(current_) : queries_.on_pong();
}

bool Subscription::is_worth_taking(const dso::Status& candidate) const {
  const ReplicaRank rank = ReplicaRank::of(candidate, has_secret_);
  if (!search_ && current_ == nullptr) return rank.has_data;
  if (!search_) return should_move(current_->status(), candidate, has_secret_, limits_.rebalance_margin);
  // A replica without data can still forward external names, so it is better than none.
  if (!rank.has_data) return state_ == State::unreachable;
  return rank.is_perfect() || search_->failures >= choosy_attempts || scheduler_.now() - search_->since >= choosy_time;
}

void Subscription::switch_to(Connections::iterator connection) {
  queries_.set_connection(nullptr);
  connections_.remove_if([&](const ReplicaConnection& other) { return &other != &*connection; });
  current_ = &*connection;
  rank_.reset();
  // Replicas lag behind one another, and the new one does not know what this cache holds.
  invalidations_.stop_tracking();
  logged_state_ = State::connecting;
}

void Subscription::on_invalidation(std::span<const Tag> tags) {
  tags.empty() ? invalidations_.stop_tracking() : invalidations_.invalidate(tags);
  invalidation_count_.add(std::max<size_t>(tags.size(), 1));
}

void Subscription::on_closed(Connections::iterator connection, const std::string& cause, bool is_plain) {
  const bool was_current = &*connection == current_;
  if (was_current) {
    queries_.set_connection(nullptr);
    current_ = nullptr;
  }
  last_failure_ = cause;
  connections_.erase(connection);
  if (was_current) return begin_search();
  failed_connections_ = is_plain ? 0 : failed_connections_ + 1;

  if (is_plain && (search_ ? ++search_->plain_servers >= plain_servers_until_plain : state_ == State::unsynced))
    return go_plain();
  note_failed_attempt();
}

void Subscription::go_plain() {
  queries_.set_connection(nullptr);
  connections_.clear();
  current_ = nullptr;
  search_.reset();
  hides_own_names_ = false;
  invalidations_.set_isolates(false);
  isolation_ = Isolation::off;
  invalidations_.discard_all();
  set_state(State::plain);
  fail_hopeless_queries();
  look_for_better_replica(0);
}

Subscription::State Subscription::state_with(const dso::Status& status) const {
  const ReplicaRank rank = ReplicaRank::of(status, has_secret_);
  if (!rank.has_data) return State::unsynced;
  if (!rank.accepts_secret) return State::key_refused;
  if (status.isolates && !status.is_authenticated) return State::needs_key;
  if (!rank.is_current) return State::stale;
  return status.is_authenticated ? State::subscribed : State::anonymous;
}

void Subscription::set_state(State state) {
  state_ = state;
  if (state == State::connecting || std::exchange(logged_state_, state) == state) return;
  if (state == State::subscribed) log_.info("subscribed to {}", name_);
  if (state == State::anonymous)
    log_.info("subscribed to {} without a shared secret, so it sees this node's address and not the pods'", name_);
  if (state == State::key_refused)
    log_.warning("subscribed to {}, but it refuses our shared secret, so it sees this node's address and not the pods'",
                 name_);
  if (hides_own_names_ && (state == State::key_refused || state == State::needs_key))
    log_.error(
        "{} isolates tenants, so pods see only shared names through this node cache until both have the same secret "
        "in ROLLCALL_CACHE_KEY_FILE",
        name_);
  if (state == State::plain) log_.info("{} takes no subscriptions, so this is a plain cache", name_);
  if (state == State::unreachable)
    log_.warning("cannot subscribe to {}: {}. Expired answers are served stale", name_, last_failure_);
  if (state == State::stale)
    log_.warning("the replica at {} has lost the API server. Looking for one that has not", name_);
  if (state == State::unsynced)
    log_.warning("no replica at {} has synced with the API server. Expired answers are served stale", name_);
}

void Subscription::log_failures() {
  if (const uint64_t count = unlogged_failures_.exchange(0); count > 0)
    log_.error("{} queries failed in the last {}, because no replica at {} could answer", count,
               format_duration(failure_report_interval), name_);
}

void Subscription::relay(RelayRequest request) {
  scheduler_.post_in_batch([this, request = std::move(request)]() mutable {
    if (!is_hopeless(request)) return queries_.add(std::move(request));
    request.admission.release();
    request.done(std::make_shared<const UpstreamResult>(UpstreamResult{.failure = describe_failure()}));
  });
}

bool Subscription::is_hopeless(const RelayRequest& request) const {
  if (is_bypassed()) return true;
  return state_ == State::unreachable &&
         (request.has_stale_answer || scheduler_.now() - search_->since >= longest_wait_for_replica);
}

std::string Subscription::describe_failure() const {
  return is_bypassed() ? "" : name_ + ": " + last_failure_;
}

void Subscription::fail_hopeless_queries() {
  if (state_ == State::unreachable || state_ == State::plain)
    queries_.fail_if([this](const RelayRequest& request) { return is_hopeless(request); }, describe_failure());
}

}  // namespace rollcall::dns
