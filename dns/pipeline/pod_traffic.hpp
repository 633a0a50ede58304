#pragma once

#include <atomic>
#include <set>

#include "dns/pipeline/request.hpp"

namespace rollcall::dns {

/// Remembers when one worker last answered a pod. Probes, `kubectl exec`, port forwarding and a shell on a node cache's
/// host all ask from one of the server's own addresses, so their queries do not count. Nor do relayed queries, which
/// count at the node cache.
class PodTraffic {
 public:
  /// Only the worker's thread may call these two.
  void set_own_addresses(std::set<Address> addresses) { own_addresses_ = std::move(addresses); }
  void record(const Request& request) {
    // On a busy server, this comparison is all that most queries cost.
    if (request.now < last_.load(std::memory_order_relaxed) + 1s) return;
    const bool is_relayed = request.arrival.validity != nullptr;
    if (!is_relayed && !own_addresses_.contains(request.client_for_bookkeeping().address)) last_ = request.now;
  }

  /// Returns Instant::min() if no pod has asked.
  Instant last_query() const { return last_; }

 private:
  std::set<Address> own_addresses_;
  std::atomic<Instant> last_{Instant::min()};
};

}  // namespace rollcall::dns
