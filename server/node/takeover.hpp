#pragma once

#include <map>
#include <string>
#include <vector>

#include "dns/subscription/node/subscription_set.hpp"
#include "server/node/dns_probe.hpp"
#include "server/node/flags.hpp"

namespace rollcall::node {

/// Decides whether the node cache should hold the address of the kube-dns Service, or leave it to kube-proxy.
///
/// It takes the address once its upstream can answer pods rightly. If the upstream then fails, it gives the address
/// back, but only while the Service answers through kube-proxy. Otherwise its stale answers are better than none.
class AddressTakeover {
 public:
  /// How the node cache takes the address and gives it back.
  enum class Means {
    /// It cannot, because somebody else has set up this host's addresses and rules.
    none,
    /// With its own nftables rules.
    rules,
    /// By its pod's readiness. The addresses are not this host's, so the network plugin must be redirecting their
    /// traffic here, and Cilium does that only for a pod that is ready.
    readiness
  };

  AddressTakeover(const Flags& flags, Log log);

  /// To be called a few times a second. With `Means::rules`, the Service can be probed only while those exist.
  void update(const dns::SubscriptionSet& subscriptions, bool has_rules, Instant now);

  Means means() const { return means_; }
  bool should_hold() const { return should_hold_; }
  /// Whether the upstream has ever been able to answer.
  bool has_had_upstream() const { return has_had_upstream_; }

 private:
  /// From best to worst.
  enum class Upstream { usable, undecided, unsynced, hides_names, unreachable };

  Upstream assess(const dns::Subscription& subscription, const SocketAddress& server, Instant now);
  bool service_answers(const SocketAddress& upstream, bool needs_record, Instant now);
  void decide(bool should_hold, Upstream upstream);

  const Flags& flags_;
  Means means_;
  Log log_;
  bool should_hold_ = false;
  bool has_had_upstream_ = false;
  RepeatFilter decisions_;

  /// A plain server has no subscription that would show it to be gone.
  struct PlainServer {
    DnsProbe probe;
    Instant since;
  };
  std::map<SocketAddress, PlainServer> plain_servers_;
  std::vector<DnsProbe> service_probes_;
};

}  // namespace rollcall::node
