#include "server/cluster/cluster_set.hpp"

#include <algorithm>

namespace rollcall::cluster {
namespace {

using Entry = ClusterSet::Entry;

/// Reuses the watches of `old` if it has a publisher for each of the entry's record options. A new publisher could be
/// filled only by listing the cluster again.
bool take_over(Entry& entry, const Entry& old) {
  if (entry.settings != old.settings) return false;
  const std::vector<zones::RecordOptions>& wanted = entry.options.records;
  const std::vector<zones::RecordOptions>& had = old.options.records;
  // Only a single publisher may change its options. With several, one view could briefly see the names of another.
  const bool changes_in_place = wanted.size() == 1 && had.size() == 1 && had.front().can_change_to(wanted.front());

  Publishers::List publishers;
  for (const zones::RecordOptions& records : wanted) {
    const auto same = changes_in_place ? had.begin() : std::ranges::find(had, records);
    if (same == had.end()) return false;
    publishers.push_back(old.options.publishers[static_cast<size_t>(same - had.begin())]);
  }
  entry.options.publishers = std::move(publishers);
  entry.watches = old.watches;
  return true;
}

}  // namespace

ClusterSet::ClusterSet(const std::vector<Request>& requests, const ClusterSet* previous, const Environment& environment,
                       dns::SubscriptionHub& subscribers, const Log& log, const StandIn& stand_in) {
  if (stand_in) {
    std::ranges::transform(requests, std::back_inserter(catalogs_), stand_in);
    return;
  }

  std::vector<std::pair<size_t, size_t>> places;
  // Assist waits for the longest TTLs of any server block.
  controllers::assist::NameLifetimes longest{{}, {}};
  for (const Request& request : requests) {
    places.push_back(add(request));
    startup_timeout_ = std::max(startup_timeout_, request.startup_timeout);
    longest = {std::max(longest.address, request.lifetimes.address),
               std::max(longest.denial, request.lifetimes.denial)};
  }

  for (Entry& entry : entries_) {
    entry.options.lifetimes = longest;
    entry.options.is_alone_in_state_dir = std::ranges::count(entries_, entry.settings.state_dir, [](const Entry& each) {
                                            return each.settings.state_dir;
                                          }) == 1;
    if (previous != nullptr && std::ranges::any_of(previous->entries_, std::bind_front(take_over, std::ref(entry))))
      continue;
    for (const zones::RecordOptions& records : entry.options.records)
      entry.options.publishers.push_back(std::make_shared<zones::Publisher>(records, log));
    entry.watches = std::make_shared<WatchSet>(entry.settings, Publishers(entry.options.publishers), startup_timeout_,
                                               environment, subscribers, log);
  }

  for (const auto& [entry, records] : places) {
    const auto& publisher = entries_[entry].options.publishers[records];
    catalogs_.emplace_back(publisher, &publisher->catalog());
  }
}

std::pair<size_t, size_t> ClusterSet::add(const Request& request) {
  size_t position = 0;
  while (position < entries_.size() && !entries_[position].settings.merge(request.watches)) ++position;
  if (position == entries_.size()) entries_.push_back({request.watches, {.zone = request.zone}});

  WatchSet::Options& options = entries_[position].options;
  ControllerChoice& chosen = options.controllers;
  // If any server block only observes, no controller writes.
  chosen = {chosen.stateful_set || request.controllers.stateful_set, chosen.assist || request.controllers.assist,
            chosen.observe || request.controllers.observe};
  const auto same = static_cast<size_t>(std::ranges::find(options.records, request.records) - options.records.begin());
  if (same == options.records.size()) options.records.push_back(request.records);
  return {position, same};
}

std::vector<std::shared_ptr<const zones::Catalog>> ClusterSet::local_catalogs() const {
  std::vector<std::shared_ptr<const zones::Catalog>> catalogs;
  for (const Entry& entry : entries_) {
    if (entry.settings.imports) continue;
    for (const auto& publisher : entry.options.publishers) catalogs.emplace_back(publisher, &publisher->catalog());
  }
  return catalogs;
}

std::vector<zones::ObservedLookups::Pair> ClusterSet::observed_lookups(size_t limit) const {
  std::vector<zones::ObservedLookups::Pair> pairs;
  for (const auto& catalog : local_catalogs()) {
    const zones::ObservedLookups* observed = catalog->tenants ? catalog->tenants->observed_lookups() : nullptr;
    if (observed != nullptr) std::ranges::move(observed->read(limit), std::back_inserter(pairs));
  }
  return pairs;
}

void ClusterSet::activate() {
  for (const Entry& entry : entries_) entry.watches->activate(entry.options);
}

bool ClusterSet::is_ready() const {
  return std::ranges::all_of(entries_,
                             [](const Entry& entry) { return entry.settings.imports || entry.watches->is_ready(); });
}

bool ClusterSet::can_answer() const {
  return std::ranges::all_of(local_catalogs(), &zones::Catalog::is_ready);
}

bool ClusterSet::can_replace(const ClusterSet& current) const {
  const auto is_new = [&](const Entry& entry) {
    return std::ranges::count(current.entries_, entry.watches, &Entry::watches) == 0;
  };
  WallTime newest = WallTime::min();
  for (const Entry& old : current.entries_) {
    if (!old.settings.imports && std::ranges::count(entries_, old.watches, &Entry::watches) == 0)
      newest = std::max(newest, old.watches->as_of());
  }
  return !current.can_answer() || std::ranges::all_of(entries_, [&](const Entry& entry) {
    const WatchSet& watches = *entry.watches;
    return entry.settings.imports || !is_new(entry) || watches.is_synced() ||
           (watches.is_ready() && watches.as_of() >= newest);
  });
}

const Entry* ClusterSet::embedded() const {
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(),
                                  [](const Entry& entry) { return !entry.settings.source.manifests.empty(); });
  return found == entries_.rend() ? nullptr : &*found;
}

void ClusterSet::expose(monitoring::Exposition& out) const {
  for (size_t i = 0; i < entries_.size(); ++i) {
    const monitoring::Labels labels = i == 0 ? monitoring::Labels() : monitoring::Labels{{"source", std::to_string(i)}};
    entries_[i].watches->expose(out, labels);
    for (const auto& publisher : entries_[i].options.publishers) {
      out.gauge({"rollcall_names", "Names of Services and their endpoints."}, labels,
                static_cast<double>(publisher->catalog().name_count()));
    }
  }
}

}  // namespace rollcall::cluster
