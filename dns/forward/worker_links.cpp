#include "dns/forward/worker_links.hpp"

#include <algorithm>
#include <utility>

namespace rollcall::dns {

/// Many workers share twice the usual number of source ports, so that a dead upstream cannot use up the descriptors.
WorkerLinks::WorkerLinks(EventLoop& loop, size_t workers)
    : loop_(loop), max_ports_(std::clamp<size_t>(2 * usual_max_ports / workers, 4, usual_max_ports)) {}

void WorkerLinks::ask(const std::shared_ptr<const LinkOptions>& upstream, const Attempt& attempt,
                      std::shared_ptr<void> owner, Attempt::Done done) {
  if (spare_.empty()) spare_.emplace_back(deadlines_);
  const auto flight = spare_.begin();
  flights_.splice(flights_.end(), spare_, flight);
  flight->owner = std::move(owner);
  flight->done = std::move(done);
  flight->attempt.start(attempt, link_to(upstream),
                        [this, flight](Attempt::Result result) { finish(flight, std::move(result)); });
}

Link& WorkerLinks::link_to(const std::shared_ptr<const LinkOptions>& upstream) {
  if (const auto found = links_.find(upstream); found != links_.end()) return *found->second;
  if (!sweep_)
    sweep_ =
        loop_.every(1min, [this] { std::erase_if(links_, [](const auto& each) { return each.first.expired(); }); });
  return *links_.emplace(upstream, make_udp_link(loop_, *upstream, max_ports_)).first->second;
}

void WorkerLinks::finish(Flights::iterator flight, Attempt::Result result) {
  constexpr size_t max_spares = 256;
  std::exchange(flight->done, nullptr)(std::move(result));
  flight->owner.reset();
  if (spare_.size() < max_spares) return spare_.splice(spare_.begin(), flights_, flight);
  flights_.erase(flight);
}

}  // namespace rollcall::dns
