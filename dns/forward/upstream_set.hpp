#pragma once

#include <list>
#include <span>

#include "dns/forward/upstream.hpp"
#include "dns/forward/upstream_host.hpp"

namespace rollcall::dns {

/// One address, or one host name with all of its addresses.
struct UpstreamTarget {
  /// If `host` is set, only this address's port is used.
  SocketAddress address;
  std::function<std::unique_ptr<Upstream>(const SocketAddress&)> make_upstream;
  std::shared_ptr<const UpstreamHost> host = {};

  std::vector<SocketAddress> addresses() const;
};

/// The upstreams of one `forward`, in order and without duplicates. A host name contributes one for each of its current
/// addresses.
class UpstreamSet {
 public:
  /// An upstream that has left the set is kept alive for `grace`, which must outlast the lookups that still use it.
  UpstreamSet(std::vector<UpstreamTarget> targets, Duration grace, Scheduler& scheduler);

  /// Empty while no host name has been resolved.
  std::span<const std::unique_ptr<Upstream>> current();
  /// Whether the set never changes, and workers may ask each of its upstreams. Any thread may then call current().
  bool is_open_to_workers() const { return is_open_to_workers_; }

 private:
  struct Retired {
    std::vector<std::unique_ptr<Upstream>> upstreams;
    Handle timer = {};
  };

  uint64_t version_of_hosts() const;
  std::vector<std::unique_ptr<Upstream>> rebuild();

  std::vector<UpstreamTarget> targets_;
  Duration grace_;
  Scheduler& scheduler_;
  uint64_t version_ = 0;
  bool is_open_to_workers_ = false;
  std::vector<std::unique_ptr<Upstream>> upstreams_;
  std::list<Retired> retired_;
};

}  // namespace rollcall::dns
