#pragma once

#include <memory>
#include <string>
#include <vector>

#include "dns/subscription/replica/subscribers.hpp"
#include "server/cluster/feed.hpp"
#include "simulation/process.hpp"
#include "simulation/world.hpp"

namespace rollcall::simulation {

/// One run of a cluster DNS server: the real feed, publisher, zone, responder and subscribers. It follows the world's
/// states with a delay of its own.
class Replica final : private watch::Source {
 public:
  struct Settings {
    std::string name;
    std::string secret;
    bool isolates = false;
    /// It stands in for CoreDNS, and takes no subscriptions.
    bool is_plain = false;
    dns::Subscribers::Limits limits = {};
  };
  /// What it has published, from some time on.
  struct Snapshot {
    Instant since;
    /// Null before the first sync.
    const ClusterState* state;
  };

  Replica(Settings settings, World& world);

  const Settings& settings() const { return settings_; }
  Process& process() { return process_; }
  const Process& process() const { return process_; }
  dns::SubscriptionHub& hub() { return hub_; }
  dns::Subscribers& subscribers() { return subscribers_; }
  const std::shared_ptr<const dns::Route>& route() const { return route_; }
  /// Answers an ordinary query, now or later.
  void answer(std::string_view query, const SocketAddress& client, const dns::Responder::Deliver& deliver);

  void on_new_state();
  /// A watch notices that it is broken only after some time, and takes a moment to resume.
  void set_api_reachable(bool is_reachable);
  void reload() { subscribers_.invalidate(dns::Invalidation::total(), process_.now()); }

  const std::vector<Snapshot>& snapshots() const { return snapshots_; }
  bool has_synced() const { return snapshots_.back().state != nullptr; }
  /// Since when it has known that it lacks current data, or nothing.
  std::optional<Instant> knows_it_is_behind() const { return behind_since_; }

 private:
  Handle watch(const watch::WatchSpec& /*spec*/, watch::Observer& /*observer*/) override { return nullptr; }
  Handle send(const watch::ApiRequest& /*request*/, OnResult /*done*/) override { return nullptr; }
  void catch_up();
  void set_health(watch::Health health);

  Settings settings_;
  World& world_;
  Process process_{world_.clock};
  dns::SubscriptionHub hub_;
  std::shared_ptr<zones::Publisher> publisher_;
  cluster::Publishers publishers_{{publisher_}};
  cluster::Feed feed_;
  std::shared_ptr<const dns::Route> route_;
  dns::Responder responder_;
  dns::Subscribers subscribers_;

  bool is_api_reachable_ = false;
  bool is_watching_ = false;
  std::optional<Instant> behind_since_ = world_.clock.now();
  std::vector<Snapshot> snapshots_{{world_.clock.now(), nullptr}};
  Handle watch_change_;
  Handle next_event_;
  Handle bookmarks_;
};

}  // namespace rollcall::simulation
