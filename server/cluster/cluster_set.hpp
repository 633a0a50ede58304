#pragma once

#include "server/cluster/watch_set.hpp"

namespace rollcall::cluster {

/// The watches and publishers that one configuration needs. Its `kubernetes` directives share them where possible, and
/// a reload reuses them where possible.
class ClusterSet {
 public:
  /// Supplies records without a running cluster, for commands such as `explain`.
  using StandIn = std::function<std::shared_ptr<const zones::Catalog>(const Request&)>;

  /// Throws InputError if a new set of watches cannot be started. `previous` is then unchanged.
  ClusterSet(const std::vector<Request>& requests, const ClusterSet* previous, const Environment& environment,
             dns::SubscriptionHub& subscribers, const Log& log, const StandIn& stand_in);

  /// Returns the catalog for the request with this index. It may outlive the watches, and then stops changing.
  const std::shared_ptr<const zones::Catalog>& catalog(size_t request) const { return catalogs_.at(request); }

  /// Returns the catalogs of the cluster itself, without those of imported Services.
  std::vector<std::shared_ptr<const zones::Catalog>> local_catalogs() const;

  /// Returns what `isolate LABEL observe` has counted in each catalog. See ObservedLookups::read() for `limit`.
  std::vector<zones::ObservedLookups::Pair> observed_lookups(size_t limit) const;

  /// Applies the new options. Until this is called, reused watches keep their old options.
  void activate();

  bool is_ready() const;
  bool can_answer() const;
  /// Returns whether this can replace `current` without losing answers or reverting to older saved state.
  bool can_replace(const ClusterSet& current) const;
  /// How long to wait for can_answer() before serving anyway.
  Duration startup_timeout() const { return startup_timeout_; }

  /// One set of watches, and this configuration's options for it.
  struct Entry {
    WatchSettings settings;
    WatchSet::Options options = {};
    std::shared_ptr<WatchSet> watches = {};
  };

  const std::vector<Entry>& entries() const { return entries_; }
  /// Returns the last entry that is an embedded cluster, or null.
  const Entry* embedded() const;

  void expose(monitoring::Exposition& out) const;

 private:
  /// Returns the index of the request's entry, and the index of its record options within that entry.
  std::pair<size_t, size_t> add(const Request& request);

  std::vector<Entry> entries_;
  std::vector<std::shared_ptr<const zones::Catalog>> catalogs_;
  Duration startup_timeout_{};
};

}  // namespace rollcall::cluster
