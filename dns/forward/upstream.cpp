#include "dns/forward/upstream.hpp"

#include <utility>

namespace rollcall::dns {
namespace {

constexpr Duration probe_timeout = 1s;

}  // namespace

Upstream::Upstream(std::string name, Links links, HealthCheck health, std::shared_ptr<UpstreamCounters> counters,
                   Scheduler& scheduler)
    : name_(std::move(name)),
      links_(std::move(links)),
      health_(std::move(health)),
      counters_(std::move(counters)),
      scheduler_(scheduler) {}

Handle Upstream::ask(const Attempt& attempt, Attempt::Done done) {
  auto pending = std::make_shared<PendingAttempt>(deadlines_);
  pending->start(attempt, attempt.transport == Transport::udp && has_udp() ? *links_.udp : *links_.stream,
                 std::move(done));
  return pending;
}

void Upstream::suspect() {
  if (!probe_ && health_.max_fails > 0) probe();
}

void Upstream::probe() {
  const uint16_t flags = health_.recursion_desired ? flag::recursion_desired : 0;
  const Attempt attempt{{health_.domain, Type::ns}, flags,         std::nullopt,
                        health_.transport,          probe_timeout, /*may_use_reserve=*/true};
  probe_ = ask(attempt, [this](const Attempt::Result& result) {
    if (!result.message.empty()) {
      failed_probes_ = 0;
      counters_->failed_probes_in_a_row.set(0);
      probe_.reset();
      return;
    }
    counters_->failed_probes_in_a_row.set(++failed_probes_);
    counters_->failed_probes.add();
    probe_ = scheduler_.after(health_.interval, [this] { probe(); });
  });
}

}  // namespace rollcall::dns
