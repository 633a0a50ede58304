#include "dns/forward/upstream.hpp"

#include <utility>

#include "base/random.hpp"

namespace rollcall::dns {
namespace {

constexpr Duration probe_timeout = 1s;

/// A request and its deadline. Whichever ends first ends the other.
struct Race {
  Link::Done done;
  Handle request = {};
  Handle deadline = {};

  void finish(UpstreamResult result) {
    request.reset();
    deadline.reset();
    std::exchange(done, nullptr)(std::move(result));
  }
};

}  // namespace

Upstream::Upstream(std::string name, std::unique_ptr<Link> link, HealthCheck health,
                   std::shared_ptr<UpstreamCounters> counters, Scheduler& scheduler)
    : name_(std::move(name)),
      link_(std::move(link)),
      health_(std::move(health)),
      counters_(std::move(counters)),
      scheduler_(scheduler) {}

Handle Upstream::ask(const Question& question, uint16_t flags, const std::optional<Edns>& edns, Transport transport,
                     Duration timeout, Link::Done done) {
  auto race = std::make_shared<Race>(Race{std::move(done)});
  std::string failure = "i/o timeout";  // Go's words, which `consolidate` patterns look for.
  try {
    // c-ares 1.18 sends the caller's ID as it is, which also sidesteps its own weak generator (CVE-2023-31147).
    race->request =
        link_->ask(make_query(static_cast<uint16_t>(unpredictable_number()), flags, question, edns), transport,
                   [race = race.get()](UpstreamResult result) { race->finish(std::move(result)); });
  } catch (const std::exception& error) {
    failure = error.what();  // Out of descriptors or memory.
    timeout = {};
  }
  race->deadline = scheduler_.after(timeout, [race = race.get(), failure] {
    race->finish({"", Rcode::server_failure, failure});
  });
  return race;
}

void Upstream::suspect() {
  if (!probe_ && health_.max_fails > 0) probe();
}

void Upstream::probe() {
  const uint16_t flags = health_.recursion_desired ? flag::recursion_desired : 0;
  probe_ = ask({health_.domain, Type::ns}, flags, Edns{}, health_.transport, probe_timeout,
               [this](const UpstreamResult& result) {
                 if (!result.message.empty()) {
                   failed_probes_ = 0;
                   probe_.reset();
                   return;
                 }
                 ++failed_probes_;
                 counters_->failed_probes.add();
                 probe_ = scheduler_.after(health_.interval, [this] { probe(); });
               });
}

}  // namespace rollcall::dns
