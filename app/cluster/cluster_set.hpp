#pragma once

#include "app/cluster/cluster.hpp"

namespace rollcall::cluster {

/// The clusters that one configuration watches. Server blocks with the same settings share one, and so do reloads.
class ClusterSet {
 public:
  ClusterSet(const Environment& environment, Log log) : environment_(environment), log_(std::move(log)) {}

  /// Offers the clusters of `previous` to use(), until drop_unused().
  void inherit_from(const ClusterSet& previous) { inherited_ = previous.used_; }
  void drop_unused() { inherited_.clear(); }
  /// Returns a running cluster with these settings. Throws InputError if a new one cannot be started.
  Cluster& use(const Settings& settings, const Options& options, Duration startup_timeout);
  /// Assist waits out the longest that any server block gives.
  void note_name_lifetimes(controllers::assist::NameLifetimes lifetimes);
  /// Puts the options into effect. Until then an inherited cluster keeps its old ones.
  void activate();

  bool is_ready() const;
  bool can_answer() const;
  /// How long to wait for can_answer() before serving all the same.
  Duration startup_timeout() const { return startup_timeout_; }
  /// The last one that is made of manifests, or null.
  Cluster* embedded() const;
  void expose(monitoring::Exposition& out) const;

 private:
  struct Entry {
    std::shared_ptr<Cluster> cluster;
    Options options;
  };

  const Environment& environment_;
  Log log_;
  std::vector<Entry> used_;
  std::vector<Entry> inherited_;
  Duration startup_timeout_{};
  controllers::assist::NameLifetimes lifetimes_{{}, {}};
};

}  // namespace rollcall::cluster
