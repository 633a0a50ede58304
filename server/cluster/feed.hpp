#pragma once

#include <mutex>

#include "base/log/log.hpp"
#include "base/metrics/histogram.hpp"
#include "server/cluster/pod_arbiter.hpp"
#include "server/cluster/publishers.hpp"
#include "server/cluster/selector_report.hpp"
#include "server/cluster/settings.hpp"
#include "watch/source.hpp"

namespace rollcall::cluster {

struct FeedCounters {
  Histogram<doubling_from<18>(15625ns)> update_delays;
  Histogram<doubling_from<20>(1ms)> programming_delays;
};

/// Passes a source's objects to the publishers. Nothing is published until every watched kind has been listed
/// completely, because a partial list of peers is worse than none.
class Feed final : public watch::Observer {
 public:
  Feed(
      const WatchSettings& settings, watch::Source& source, const Publishers& publishers, Scheduler& scheduler, Log log,
      Scheduler::Task after_publishing = [] {});

  void on_change(watch::Change change) override { take(std::move(change), false); }
  void on_batch_end() override;
  void on_rewind(watch::Kind kind, uint64_t version) override;
  void on_health(const watch::WatchSpec& spec, watch::Health health) override {
    set_health({spec.kind, spec.ns}, health);
  }

  /// Publishes saved objects, which are served until the watches have synced.
  void start_from(std::vector<watch::Change> objects, WallTime contact, bool has_all_pods);
  /// Returns whether the source has answered any list request, even with a refusal.
  bool has_reached_source() const;
  uint64_t change_count() const { return change_count_; }

  /// Returns whether this version of a StatefulSet's pod has still to arrive through this feed's own watch.
  bool has_yet_to_publish(const watch::Pod& pod) const;

  // Any thread may call the following functions.
  bool is_synced() const { return synced_; }
  /// Returns when the objects were last known to be current, or nothing if they are current now.
  std::optional<WallTime> current_as_of() const;
  const FeedCounters& counters() const { return counters_; }
  struct WatchStatus {
    watch::Kind kind;
    std::string ns;
    watch::Health health;
    /// When this watch was last known to be current.
    WallTime confirmed;
  };
  /// A namespace's two Pod watches are reported as one, with the status of the worse.
  std::vector<WatchStatus> watch_statuses() const;

 private:
  /// A label selector cannot say "or", so Indexed Jobs' pods need a watch of their own. Its resource versions say
  /// nothing of how far the watch on StatefulSets' pods has got, so they are ignored.
  struct JobPodObserver final : watch::Observer {
    explicit JobPodObserver(Feed& to) : feed(to) {}
    void on_change(watch::Change change) override { feed.take(std::move(change), true); }
    void on_batch_end() override { feed.on_batch_end(); }
    void on_health(const watch::WatchSpec& spec, watch::Health health) override {
      feed.set_health({spec.kind, spec.ns, true}, health);
    }

    Feed& feed;
  };
  struct WatchKey {
    watch::Kind kind;
    std::string ns;
    bool is_for_jobs = false;

    friend auto operator<=>(const WatchKey&, const WatchKey&) = default;
  };
  struct Watch {
    Handle handle;
    bool listed = false;
    watch::Health health = watch::Health::failing;
    WallTime confirmed;
  };

  void take(watch::Change change, bool is_from_job_watch);
  void set_health(const WatchKey& key, watch::Health health);
  bool are_all(watch::Kind kind, watch::Health health) const;
  /// The Pod watch is optional if it only delivers sooner what the EndpointSlices also say.
  bool is_needed(watch::Kind kind) const { return kind != watch::Kind::pod || uses_pods_ || settings_.watch_all_pods; }
  void reconsider_pods();
  void use_pods(bool use);
  void update_freshness();
  void publish();
  void note_trigger(const watch::Change& change);

  WatchSettings settings_;
  const Publishers& publishers_;
  Scheduler& scheduler_;
  Log log_;
  Scheduler::Task after_publishing_;
  JobPodObserver job_pods_{*this};
  PodArbiter arbiter_;
  std::map<WatchKey, Watch> watches_;
  /// Protects the watches' health, which watch_statuses() reads from other threads.
  mutable std::mutex health_mutex_;

  std::optional<SelectorReport> selector_report_;
  bool uses_pods_;
  Handle pod_switch_;
  Handle serial_timer_;
  uint64_t newest_pod_ = 0;
  uint64_t newest_published_pod_ = 0;

  uint64_t change_count_ = 0;
  std::optional<Instant> batch_started_;
  std::atomic<bool> synced_{false};
  std::atomic<WallTime> as_of_;
  FeedCounters counters_;
};

}  // namespace rollcall::cluster
