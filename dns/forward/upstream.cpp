#include "dns/forward/upstream.hpp"

#include <utility>

namespace rollcall::dns {
namespace {

constexpr Duration probe_timeout = 1s;
/// A reply to a different question may be forged or stray, with the real reply close behind. But it may also be all
/// that this server sends, and then the client should not wait long to hear of the failure.
constexpr Duration wait_after_unrelated_reply = 100ms;

/// A query and its deadline. Whichever ends first ends the other.
struct PendingAttempt {
  Question question;
  Upstream::Done done;
  DeadlineQueue& deadlines;
  bool has_unrelated_reply = false;
  Handle query = {};
  DeadlineQueue::Deadline deadline = {};

  void on_reply(std::string_view message) {
    const ResponseSummary summary = summarize_response(message, question);
    if (summary.kind != ResponseSummary::Kind::unrelated) return finish({std::string(message), summary});
    if (!std::exchange(has_unrelated_reply, true))
      finish_after(wait_after_unrelated_reply, {std::string(message), summary});
  }

  void finish_after(Duration delay, Upstream::Result result) {
    deadlines.set(deadline, delay, [this, result = std::move(result)] { finish(result); });
  }

  void finish(Upstream::Result result) {
    query.reset();
    deadline.cancel();
    std::exchange(done, nullptr)(std::move(result));
  }
};

}  // namespace

Upstream::Upstream(std::string name, Links links, HealthCheck health, std::shared_ptr<UpstreamCounters> counters,
                   Scheduler& scheduler)
    : name_(std::move(name)),
      links_(std::move(links)),
      health_(std::move(health)),
      counters_(std::move(counters)),
      scheduler_(scheduler) {}

Handle Upstream::ask(const Attempt& attempt, Done done) {
  auto owner = std::make_shared<PendingAttempt>(PendingAttempt{attempt.question, std::move(done), deadlines_});
  PendingAttempt& pending = *owner;
  Link& link = attempt.transport == Transport::udp && has_udp() ? *links_.udp : *links_.stream;
  try {
    pending.query =
        link.send({make_query(0, attempt.flags, attempt.question, attempt.edns), attempt.may_use_reserve,
                   [&pending](std::string_view message) { pending.on_reply(message); },
                   [&pending](const std::string& cause) { pending.finish({.failure = cause}); }, attempt.is_retry});
    deadlines_.set(pending.deadline, attempt.timeout,
                   [&pending] { pending.finish({.failure = std::string(timed_out)}); });
  } catch (const std::exception& error) {
    pending.finish_after(0s, {.failure = error.what()});
  }
  return owner;
}

void Upstream::suspect() {
  if (!probe_ && health_.max_fails > 0) probe();
}

void Upstream::probe() {
  const uint16_t flags = health_.recursion_desired ? flag::recursion_desired : 0;
  const Attempt attempt{{health_.domain, Type::ns}, flags,         std::nullopt,
                        health_.transport,          probe_timeout, /*may_use_reserve=*/true};
  probe_ = ask(attempt, [this](const Result& result) {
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
