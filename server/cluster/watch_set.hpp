#pragma once

#include "dns/subscription/replica/hub.hpp"
#include "server/cluster/backend.hpp"
#include "server/cluster/controller_host.hpp"
#include "server/cluster/state_keeper.hpp"
#include "server/monitoring/exposition.hpp"

namespace rollcall::cluster {

/// One set of watches on a cluster, with its saved state and its controllers, on a thread of its own. It feeds any
/// number of publishers.
class WatchSet {
 public:
  /// The options that a reload can change without restarting the watches.
  struct Options {
    /// The publishers to keep, and the record options for each of them. Any other publishers are dropped.
    Publishers::List publishers = {};
    std::vector<zones::RecordOptions> records = {};
    ControllerChoice controllers = {};
    controllers::assist::NameLifetimes lifetimes = {};
    /// The cluster's domain without the final dot, for showing names.
    std::string zone = {};
    bool is_alone_in_state_dir = true;
  };

  /// Throws InputError for bad manifests or credentials.
  WatchSet(const WatchSettings& settings, Publishers publishers, Duration startup_timeout,
           const Environment& environment, dns::SubscriptionHub& subscribers, const Log& log);
  ~WatchSet();

  /// Call this when a configuration that uses the watches starts serving. Until then, no state is saved and no
  /// controller runs.
  void activate(const Options& options);

  /// True once the watches have synced. Also true if there is saved state and the API server has been unreachable for
  /// the whole start-up timeout.
  bool is_ready() const { return feed_.is_synced() || gave_up_waiting_; }

  /// Returns when the objects were last known to be current, or WallTime::max() if they are current now.
  WallTime as_of() const { return feed_.current_as_of().value_or(WallTime::max()); }
  bool is_synced() const { return feed_.is_synced(); }

  void expose(monitoring::Exposition& out, const monitoring::Labels& labels) const;
  /// Adds its watches and controllers to what `rollcall status` shows.
  void report(watch::Json& status) const;

  /// Runs `visit` soon, on the cluster's thread. The embedded cluster is null for an API server.
  void visit(std::function<void(embedded::EmbeddedCluster*, const zones::Publisher&)> visit);

 private:
  void after_publishing();
  void give_up_waiting_after(Duration delay);

  bool watches_imports_;
  dns::SubscriptionHub& subscribers_;
  EventLoop loop_;
  Publishers publishers_;
  Backend backend_;
  Feed feed_;
  std::optional<StateKeeper> state_keeper_;
  Handle startup_timer_;
  std::atomic<bool> gave_up_waiting_{false};
  ControllerHost controllers_;
};

}  // namespace rollcall::cluster
