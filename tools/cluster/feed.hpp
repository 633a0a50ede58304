#pragma once

#include "base/histogram.hpp"
#include "base/log.hpp"
#include "tools/cluster/settings.hpp"
#include "watch/source.hpp"
#include "zones/publish/publisher.hpp"

namespace rollcall::cluster {

struct FeedCounters {
  Histogram<doubling_from<18>(15625ns)> update_delays;
  Histogram<doubling_from<20>(1ms)> programming_delays;
};

/// Carries a source's objects to a publisher. Nothing is published until every watched kind has been listed in full,
/// since half a peer list is worse than none.
class Feed final : public watch::Observer {
 public:
  Feed(const Settings& settings, watch::Source& source, zones::Publisher& publisher, Scheduler& scheduler, Log log);

  void on_change(watch::Change change) override;
  void on_batch_end() override;
  void on_health(const watch::Subscription& subscription, watch::Health health) override;

  // Any thread may ask these.
  bool is_synced() const { return synced_; }
  /// When the objects were last known to be current. Nothing while they are.
  std::optional<WallTime> current_as_of() const;
  const FeedCounters& counters() const { return counters_; }

 private:
  struct Watch {
    Handle handle;
    bool listed = false;
    bool live = false;
    WallTime confirmed;
  };

  void note_trigger(const watch::Change& change);

  zones::Publisher& publisher_;
  Scheduler& scheduler_;
  Log log_;
  std::map<std::pair<watch::Kind, std::string>, Watch> watches_;
  std::optional<Instant> batch_started_;
  std::atomic<bool> synced_{false};
  std::atomic<WallTime> as_of_;
  FeedCounters counters_;
};

}  // namespace rollcall::cluster
