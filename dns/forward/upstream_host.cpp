#include "dns/forward/upstream_host.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace rollcall::dns {
namespace {

/// A minimum is needed because entries of a hosts file have a TTL of 0.
constexpr Duration min_host_ttl = 1s;
constexpr Duration max_host_ttl = 1h;
constexpr Duration max_host_backoff = 8s;

}  // namespace

std::shared_ptr<UpstreamHost> UpstreamHost::start(std::string name, std::vector<SocketAddress> resolvers,
                                                  EventLoop& loop, Log log) {
  std::shared_ptr<UpstreamHost> host(new UpstreamHost(std::move(name), std::move(resolvers), loop, std::move(log)));
  loop.post([host] { host->resolve(); });
  return destroy_on(loop, std::move(host));
}

std::vector<Address> UpstreamHost::addresses() const {
  const std::lock_guard lock(mutex_);
  return addresses_;
}

bool UpstreamHost::await_addresses(Duration timeout) const {
  std::unique_lock lock(mutex_);
  tried_.wait_for(lock, timeout, [this] { return has_tried_; });
  return !addresses_.empty();
}

void UpstreamHost::resolve() {
  pending_ = resolve_host(loop_, name_, resolvers_, [this](ResolvedHost result) { on_resolved(std::move(result)); });
}

void UpstreamHost::on_resolved(ResolvedHost result) {
  const bool has_failed = result.addresses.empty();
  if (warnings_.is_new(result.failure))
    log_.warning("forward: cannot find an address for {}, and will try again: {}", quote(name_), result.failure);
  backoff_ = has_failed ? std::clamp<Duration>(2 * backoff_, 500ms, max_host_backoff) : 0s;
  pending_ =
      loop_.after(has_failed ? backoff_ : std::clamp(result.ttl, min_host_ttl, max_host_ttl), [this] { resolve(); });

  const std::lock_guard lock(mutex_);
  has_tried_ = true;
  tried_.notify_all();
  if (has_failed || result.addresses == addresses_) return;
  addresses_ = std::move(result.addresses);
  ++version_;
}

}  // namespace rollcall::dns
