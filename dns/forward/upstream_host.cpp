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
  pending_ = resolve_host(loop_, name_, resolvers_, [this](const ResolvedHost& result) { on_resolved(result); });
}

void UpstreamHost::on_resolved(const ResolvedHost& result) {
  const std::vector<Address>& found = result.addresses;
  if (found.empty() || found.front().is_v4() != found.back().is_v4()) {
    resolve_again(result.failure, result.ttl);
    return publish(found);
  }
  // One family is missing, and its lookup may have failed. Its addresses stay until a server says that they are gone.
  const bool lacks_v4 = !found.front().is_v4();
  std::vector<Address> unconfirmed = addresses();
  std::erase_if(unconfirmed, [&](const Address& address) { return address.is_v4() != lacks_v4; });
  if (const bool may_be_from_hosts_file = result.ttl == 0s; may_be_from_hosts_file && unconfirmed.empty()) {
    resolve_again("", result.ttl);
  } else {
    ask_for_missing_family(result, lacks_v4 ? AddressFamily::v4 : AddressFamily::v6);
  }
  publish(found, unconfirmed);
}

void UpstreamHost::ask_for_missing_family(const ResolvedHost& result, AddressFamily family) {
  const auto on_answer = [this, result](const ResolvedHost& rest) {
    if (!rest.addresses.empty() || rest.is_absent) publish(result.addresses, rest.addresses);
    resolve_again(rest.is_absent ? "" : rest.failure,
                  rest.addresses.empty() ? result.ttl : std::min(result.ttl, rest.ttl));
  };
  pending_ = resolve_host(loop_, result.full_name.empty() ? name_ : result.full_name, resolvers_, on_answer, family);
}

void UpstreamHost::resolve_again(const std::string& failure, Duration ttl) {
  if (warnings_.is_new(failure))
    log_.warning("forward: cannot find an address for {}, and will try again: {}", quote(name_), failure);
  backoff_ = failure.empty() ? 0s : std::clamp<Duration>(2 * backoff_, 500ms, max_host_backoff);
  pending_ =
      loop_.after(failure.empty() ? std::clamp(ttl, min_host_ttl, max_host_ttl) : backoff_, [this] { resolve(); });
}

void UpstreamHost::publish(std::vector<Address> addresses, const std::vector<Address>& more) {
  addresses.insert(addresses.end(), more.begin(), more.end());
  std::ranges::sort(addresses);
  const std::lock_guard lock(mutex_);
  has_tried_ = true;
  tried_.notify_all();
  if (addresses.empty() || addresses == addresses_) return;
  addresses_ = std::move(addresses);
  ++version_;
}

}  // namespace rollcall::dns
