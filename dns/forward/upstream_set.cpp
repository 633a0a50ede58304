#include "dns/forward/upstream_set.hpp"

#include <algorithm>

namespace rollcall::dns {

std::vector<SocketAddress> UpstreamTarget::addresses() const {
  if (!host) return {address};
  std::vector<SocketAddress> result;
  for (const Address& each : host->addresses()) result.push_back({each, address.port});
  return result;
}

UpstreamSet::UpstreamSet(std::vector<UpstreamTarget> targets, Duration grace, Scheduler& scheduler)
    : targets_(std::move(targets)), grace_(grace), scheduler_(scheduler) {
  rebuild();
  is_open_to_workers_ =
      std::ranges::none_of(targets_, [](const UpstreamTarget& each) { return each.host != nullptr; }) &&
      std::ranges::all_of(upstreams_, [](const auto& each) { return each->options_for_workers() != nullptr; });
}

std::span<const std::unique_ptr<Upstream>> UpstreamSet::current() {
  if (version_ != version_of_hosts()) {
    const auto retired = retired_.insert(retired_.end(), {rebuild()});
    retired->timer = scheduler_.after(grace_, [this, retired] { retired_.erase(retired); });
  }
  return upstreams_;
}

uint64_t UpstreamSet::version_of_hosts() const {
  uint64_t sum = 0;
  for (const UpstreamTarget& target : targets_) sum += target.host ? target.host->version() : 0;
  return sum;
}

/// An address that stays keeps its connections and its health. Returns the upstreams that have left.
std::vector<std::unique_ptr<Upstream>> UpstreamSet::rebuild() {
  version_ = version_of_hosts();
  auto old = std::exchange(upstreams_, {});
  for (const UpstreamTarget& target : targets_) {
    for (const SocketAddress& address : target.addresses()) {
      const auto is_same = [name = address.to_string()](const auto& each) { return each && each->name() == name; };
      if (std::ranges::any_of(upstreams_, is_same)) continue;
      const auto kept = std::ranges::find_if(old, is_same);
      upstreams_.push_back(kept != old.end() ? std::move(*kept) : target.make_upstream(address));
    }
  }
  return old;
}

}  // namespace rollcall::dns
