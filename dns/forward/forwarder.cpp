#include "dns/forward/forwarder.hpp"

#include <algorithm>
#include <utility>

#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

constexpr Duration attempt_timeout = 2s;
/// Stub resolvers wait 5 s, and should hear SERVFAIL rather than nothing.
constexpr Duration overall_timeout = 4500ms;
constexpr size_t attempts_per_upstream = 2;

Question question_of(const Forwarder::Key& key) {
  return {key.name, key.type, key.klass};
}

}  // namespace

std::shared_ptr<Forwarder> Forwarder::make(std::vector<std::unique_ptr<Upstream>> upstreams, ForwardPolicy policy,
                                           std::shared_ptr<ForwarderCounters> counters, Scheduler& scheduler) {
  std::shared_ptr<Forwarder> owner(
      new Forwarder(std::move(upstreams), std::move(policy), std::move(counters), scheduler));
  Forwarder* const forwarder = owner.get();
  return {forwarder,
          [&scheduler, owner = std::move(owner)](Forwarder*) mutable { scheduler.post([last = std::move(owner)] {}); }};
}

Forwarder::Forwarder(std::vector<std::unique_ptr<Upstream>> upstreams, ForwardPolicy policy,
                     std::shared_ptr<ForwarderCounters> counters, Scheduler& scheduler)
    : upstreams_(std::move(upstreams)),
      policy_(std::move(policy)),
      counters_(std::move(counters)),
      scheduler_(scheduler) {}

bool Forwarder::reserve() {
  if (++reserved_ <= policy_.max_concurrent) return true;
  --reserved_;
  ++counters_->rejected;
  return false;
}

void Forwarder::fetch(Key key, Transport transport, PendingLookups::Done done) {
  scheduler_.post([this, key = std::move(key), transport, done = std::move(done)]() mutable {
    if (const auto shared = lookups_.find(key); shared != lookups_.end())
      return shared->second.waiters.push_back(std::move(done));
    const auto entry =
        lookups_.emplace(std::move(key), Lookup{transport, scheduler_.now() + overall_timeout, choose_order()}).first;
    entry->second.waiters.push_back(std::move(done));
    try_next(entry);
  });
}

std::vector<Upstream*> Forwarder::choose_order() {
  std::vector<Upstream*> order;
  for (const auto& upstream : upstreams_) {
    if (!upstream->is_down()) order.push_back(upstream.get());
  }
  if (order.empty()) {
    counters_->all_down.add();
    // The health probes may be wrong, so one upstream is still tried.
    if (!policy_.fail_fast) order.push_back(upstreams_[random_.below(upstreams_.size())].get());
  } else if (policy_.order != ForwardPolicy::Order::sequential) {
    const size_t first =
        policy_.order == ForwardPolicy::Order::random ? random_.below(order.size()) : turn_++ % order.size();
    std::rotate(order.begin(), order.begin() + static_cast<ptrdiff_t>(first), order.end());
  }
  return order;
}

void Forwarder::try_next(Lookups::iterator entry) {
  const Key& key = entry->first;
  Lookup& lookup = entry->second;
  const Instant now = scheduler_.now();
  // A server that has replied, if only with a code to fail over on, is not asked twice.
  const size_t rounds = lookup.result.message.empty() ? attempts_per_upstream : 1;
  if (now >= lookup.deadline || lookup.attempts >= lookup.order.size() * rounds) return finish(entry);

  Upstream& upstream = *lookup.order[lookup.attempts++ % lookup.order.size()];
  // AD asks to be told whether the answer was validated (RFC 6840 section 5.7).
  const auto flags = static_cast<uint16_t>(flag::recursion_desired | flag::authentic_data |
                                           (key.checking_disabled ? flag::checking_disabled : 0));
  const auto edns =
      lookup.with_edns ? std::optional(Edns{max_udp_size, key.dnssec_ok, key.options.wire()}) : std::nullopt;
  lookup.attempt = upstream.ask(
      question_of(key), flags, edns, lookup.transport, std::min(attempt_timeout, lookup.deadline - now),
      [this, entry, &upstream, now](UpstreamResult result) {
        take_result(entry, upstream, scheduler_.now() - now, std::move(result)) ? finish(entry) : try_next(entry);
      });
}

bool Forwarder::take_result(Lookups::iterator entry, Upstream& upstream, Duration took, UpstreamResult result) {
  Lookup& lookup = entry->second;
  scratch_.clear();
  if (!read_response(result.message, question_of(entry->first), scratch_)) {
    const std::string failure =
        upstream.name() + ": " + (result.message.empty() ? result.failure : "malformed or mismatched reply");
    lookup.failed_attempts.push_back(failure);
    if (lookup.result.message.empty()) lookup.result.failure = failure;
    upstream.suspect();
    return false;
  }

  upstream.counters().durations.at(static_cast<size_t>(scratch_.rcode)).record(took);
  if (scratch_.rcode == Rcode::format_error && std::exchange(lookup.with_edns, false)) {
    --lookup.attempts;  // The same server again, in case it predates EDNS (RFC 6891 section 7).
    return false;
  }
  lookup.result = std::move(result);
  return std::find(policy_.failover.begin(), policy_.failover.end(), scratch_.rcode) == policy_.failover.end();
}

void Forwarder::finish(Lookups::iterator entry) {
  const auto node = lookups_.extract(entry);
  node.mapped().result.failed_attempts = std::move(node.mapped().failed_attempts);
  const auto result = std::make_shared<const UpstreamResult>(std::move(node.mapped().result));
  reserved_ -= node.mapped().waiters.size();
  for (const PendingLookups::Done& done : node.mapped().waiters) done(result);
}

}  // namespace rollcall::dns
