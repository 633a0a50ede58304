#include "dns/forward/forwarder.hpp"

#include <algorithm>
#include <utility>

#include "dns/forward/worker_links.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

constexpr size_t attempts_per_upstream = 2;

/// A client that has a truncated reply can ask over TCP itself, so it is not kept waiting long for ours.
constexpr Duration min_wait_for_whole_reply = 250ms;
/// Between further rounds, so that a high `max_connect_attempts` does not spin on a closed port.
constexpr Duration retry_backoff = 50ms;

/// An error without an OPT record comes from a server that predates EDNS (RFC 6891 section 7). A query that needs
/// EDNS would get another answer without it, so it is not repeated (section 6.2.2).
bool should_retry_without_edns(const Attempt& attempt, const ResponseSummary& reply) {
  return attempt.edns && !attempt.edns->dnssec_ok && attempt.edns->options.empty() && !reply.edns &&
         (reply.rcode == Rcode::format_error || reply.rcode == Rcode::not_implemented);
}

}  // namespace

std::shared_ptr<Forwarder> Forwarder::make(std::vector<UpstreamTarget> targets, ForwardPolicy policy,
                                           std::shared_ptr<ForwarderCounters> counters, Scheduler& scheduler) {
  auto forwarder = destroy_on(scheduler, std::shared_ptr<Forwarder>(new Forwarder(std::move(targets), std::move(policy),
                                                                                  std::move(counters), scheduler)));
  forwarder->self_ = forwarder;
  return forwarder;
}

Forwarder::Forwarder(std::vector<UpstreamTarget> targets, ForwardPolicy policy,
                     std::shared_ptr<ForwarderCounters> counters, Scheduler& scheduler)
    : upstreams_(std::move(targets), policy.overall_timeout + 5s, scheduler),
      policy_(std::move(policy)),
      counters_(std::move(counters)),
      scheduler_(scheduler) {}

std::optional<Admission> Forwarder::admit(const Address& client, Instant now) {
  if (const auto permit = limit_.acquire(client)) return Admission{&limit_, *permit, now + policy_.overall_timeout};
  ++counters_->rejected;
  return std::nullopt;
}

void Forwarder::fetch(Key key, Admission admission, PendingLookups::Done done, WorkerContext* worker) {
  Lookup* const lookup = join(std::move(key), {admission, std::move(done)});
  if (lookup == nullptr) return;
  if (worker != nullptr && worker->links != nullptr && lookup->key.transport == Transport::udp &&
      upstreams_.is_open_to_workers())
    return start_on_worker(*lookup, *worker);
  scheduler_.post_in_batch(
      [this, lookup] { plan(*lookup, random_, scheduler_.now()) ? try_next(*lookup) : finish(*lookup); });
}

Forwarder::Lookup* Forwarder::join(Key&& key, Waiter&& waiter) {
  auto fresh = std::make_shared<Lookup>(std::move(key), waiter.admission);
  const Lookup* const wanted = fresh.get();
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = lookups_.try_emplace(wanted, std::move(fresh));
  entry->second->waiters.push_back(std::move(waiter));
  return is_new ? entry->second.get() : nullptr;
}

void Forwarder::start_on_worker(Lookup& lookup, WorkerContext& worker) {
  const Instant now = worker.scheduler.now();
  if (!plan(lookup, worker.random, now)) return scheduler_.post_in_batch([this, &lookup] { finish(lookup); });
  prepare_attempt(lookup);
  lookup.start_clock(now);
  worker.links->ask(lookup.upstream->options_for_workers(), lookup.attempt, self_.lock(),
                    [this, &lookup](Attempt::Result result) { on_worker_result(lookup, std::move(result)); });
}

void Forwarder::on_worker_result(Lookup& lookup, Attempt::Result result) {
  const ResponseSummary& reply = result.summary;
  const bool ends_lookup = reply.kind == ResponseSummary::Kind::whole && !fails_over_on(reply.rcode) &&
                           !should_retry_without_edns(lookup.attempt, reply);
  if (ends_lookup) return on_result(lookup, std::move(result));
  scheduler_.post_in_batch(
      [this, &lookup, result = std::move(result)]() mutable { on_result(lookup, std::move(result)); });
}

bool Forwarder::plan(Lookup& lookup, Random& random, Instant now) {
  choose_order(lookup.order, random);
  if (lookup.order.empty())
    lookup.result.failure = upstreams_.current().empty() ? "no upstream has an address" : "no upstream is healthy";
  if (now >= lookup.deadline) lookup.result.failure = Attempt::timed_out;
  return lookup.result.failure.empty();
}

bool Forwarder::fails_over_on(Rcode rcode) const {
  return std::ranges::count(policy_.failover, rcode) > 0;
}

void Forwarder::choose_order(Order& order, Random& random) {
  const auto upstreams = upstreams_.current();
  for (const auto& upstream : upstreams) {
    if (!upstream->is_down()) order.push_back(upstream.get());
  }
  if (order.empty()) {
    counters_->all_down.add_from_any_thread();
    // The health probes may be wrong, so one upstream is still tried.
    if (!policy_.fail_fast && !upstreams.empty()) order.push_back(upstreams[random.below(upstreams.size())].get());
  } else if (policy_.order != ForwardPolicy::Order::sequential) {
    const size_t first =
        policy_.order == ForwardPolicy::Order::random ? random.below(order.size()) : turn_++ % order.size();
    std::rotate(order.begin(), order.begin() + static_cast<ptrdiff_t>(first), order.end());
  }
}

void Forwarder::try_next(Lookup& lookup) {
  // Once there is a reply, if only with a code to fail over on, no server is asked twice.
  const size_t most = policy_.max_attempts.value_or(lookup.order.size() * attempts_per_upstream);
  const bool has_asked_all = lookup.attempts >= lookup.order.size() && (lookup.has_heard || lookup.order.empty());
  if (scheduler_.now() >= lookup.deadline || lookup.failures >= most || has_asked_all) return finish(lookup);
  if (lookup.attempts < lookup.order.size() * attempts_per_upstream) return start_attempt(lookup);
  lookup.query = scheduler_.after(retry_backoff, [this, &lookup] { start_attempt(lookup); });
}

void Forwarder::start_attempt(Lookup& lookup) {
  prepare_attempt(lookup);
  ask(lookup);
}

void Forwarder::prepare_attempt(Lookup& lookup) const {
  const Key& key = lookup.key;
  lookup.upstream = lookup.order[lookup.attempts++ % lookup.order.size()];
  // AD asks to be told whether the answer was validated (RFC 6840 section 5.7).
  const auto flags = static_cast<uint16_t>(flag::recursion_desired | flag::authentic_data |
                                           (key.checking_disabled ? flag::checking_disabled : 0));
  const auto edns = key.edns ? std::optional(Edns{policy_.udp_size, key.dnssec_ok, key.options.wire()}) : std::nullopt;
  const Transport transport = lookup.upstream->has_udp() ? key.transport : Transport::tcp;
  lookup.attempt = {{key.name, key.type, key.klass}, key.flag_edits.applied_to(flags), edns, transport,
                    policy_.attempt_timeout,         lookup.may_use_reserve,
                    /*is_retry=*/lookup.failures > 0};
}

void Forwarder::ask(Lookup& lookup) {
  lookup.start_clock(scheduler_.now());
  lookup.query = lookup.upstream->ask(
      lookup.attempt, [this, &lookup](Attempt::Result result) { on_result(lookup, std::move(result)); });
}

void Forwarder::on_result(Lookup& lookup, Attempt::Result result) {
  using Kind = ResponseSummary::Kind;
  Upstream& upstream = *lookup.upstream;
  Attempt& attempt = lookup.attempt;
  const Duration took = scheduler_.now() - lookup.asked_at;
  const Kind kind = result.summary.kind;
  const Rcode rcode = result.summary.rcode;
  lookup.result.upstream = upstream.name();
  lookup.result.went_over_tcp = attempt.transport == Transport::tcp;
  lookup.result.took = took;
  if (attempt.transport == Transport::udp && (kind == Kind::truncated || kind == Kind::malformed)) {
    // What looks malformed over UDP is often a large reply that was cut without a word.
    if (kind == Kind::truncated && lookup.key.accepts_truncated) {
      lookup.has_truncated_reply = true;
      lookup.result.message = std::move(result.message);
      attempt.timeout = std::min(policy_.attempt_timeout, min_wait_for_whole_reply + 4 * took);
    }
    attempt.transport = Transport::tcp;
    return ask(lookup);
  }
  if (kind != Kind::whole && kind != Kind::truncated) return on_failure(lookup, result);

  upstream.counters().durations.at(static_cast<size_t>(rcode)).record_from_any_thread(took);
  if (should_retry_without_edns(attempt, result.summary)) {
    attempt.edns.reset();
    lookup.result.message = std::move(result.message);
    return ask(lookup);
  }
  lookup.has_heard = true;
  lookup.result.message = std::move(result.message);
  fails_over_on(rcode) ? try_next(lookup) : finish(lookup);
}

void Forwarder::on_failure(Lookup& lookup, const Attempt::Result& result) {
  Upstream& upstream = *lookup.upstream;
  ++lookup.failures;
  lookup.has_heard |= !result.message.empty();
  lookup.result.failure =
      upstream.name() + ": " + (result.message.empty() ? result.failure : "malformed or mismatched reply");
  lookup.result.failed_attempts.push_back(lookup.result.failure);
  if (result.failure == Attempt::timed_out) upstream.counters().timeouts.add();
  if (lookup.has_truncated_reply) return finish(lookup);
  upstream.suspect();
  try_next(lookup);
}

void Forwarder::finish(Lookup& lookup) {
  std::unique_lock lock(mutex_);
  const auto place = lookups_.find(&lookup);
  // The result keeps the whole lookup alive, and any thread may drop it last. So the query must end here.
  const std::shared_ptr<const UpstreamResult> result(std::move(place->second), &lookup.result);
  lookups_.erase(place);
  lock.unlock();
  lookup.query.reset();
  // A waiter on this thread is answered at once, and may need its place under the limit for a further lookup.
  for (const Waiter& waiter : lookup.waiters) waiter.admission.release();
  for (Waiter& waiter : lookup.waiters) std::exchange(waiter.done, nullptr)(result);
}

}  // namespace rollcall::dns
