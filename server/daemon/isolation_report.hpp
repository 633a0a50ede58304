#pragma once

#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "dns/subscription/node/subscription_set.hpp"
#include "server/config/generation.hpp"
#include "server/monitoring/exposition.hpp"

namespace rollcall::daemon {

/// What the running server does about tenants, for `rollcall status` and the metrics.
class IsolationReport {
 public:
  IsolationReport(const dns::SubscriptionSet& subscriptions, Log log)
      : subscriptions_(subscriptions), log_(std::move(log)) {}

  /// To be called when a configuration starts to serve.
  void note_activation(const config::Generation& current, WallTime now);

  /// Returns null for a server that has no say, such as a sidecar, or a node cache that has not reached its upstream.
  nlohmann::json describe() const;
  void expose(monitoring::Exposition& out, const cluster::ClusterSet& clusters) const;

 private:
  /// From weakest to strongest. `partial` means that only some `kubernetes` directives hide names.
  enum class State { off, observing, partial, on };

  /// A node cache has the state of the cluster DNS server that it is subscribed to.
  std::optional<State> state() const;
  /// Returns a digest of the label, the two lists, and whether they apply in every server block.
  std::string rules_digest() const;

  const dns::SubscriptionSet& subscriptions_;
  Log log_;
  std::optional<State> own_state_;
  /// The rules of the strictest `kubernetes` directive.
  watch::Isolation rules_;
  /// When a reload dropped `isolate` without writing `isolate off`.
  std::optional<WallTime> ended_;
};

}  // namespace rollcall::daemon
