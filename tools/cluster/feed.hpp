#pragma once

#include "base/log.hpp"
#include "tools/cluster/settings.hpp"
#include "watch/source.hpp"
#include "zones/publish/publisher.hpp"

namespace rollcall::cluster {

/// Carries a source's objects to a publisher. Nothing is published until every watched kind has been listed in full,
/// since half a peer list is worse than none.
class Feed final : public watch::Observer {
 public:
  Feed(const Settings& settings, watch::Source& source, zones::Publisher& publisher, Scheduler& scheduler, Log log);

  void on_change(watch::Change change) override;
  void on_batch_end() override;
  void on_health(const watch::Subscription& subscription, watch::Health health) override;

  /// Any thread may ask.
  bool is_synced() const { return synced_; }

 private:
  struct Watch {
    Handle handle;
    bool listed = false;
  };

  zones::Publisher& publisher_;
  Scheduler& scheduler_;
  Log log_;
  std::map<std::pair<watch::Kind, std::string>, Watch> watches_;
  std::atomic<bool> synced_{false};
};

}  // namespace rollcall::cluster
