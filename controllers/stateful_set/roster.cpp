#include "controllers/stateful_set/roster.hpp"

#include <nlohmann/json.hpp>

#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::controllers {

namespace icl = boost::icl;

Roster::Roster(const StatefulSet& set, const ObjectCache& cache) : uid_(set.object.uid), set_(set.object.document) {
  const std::vector<Key> owned = cache.owned(Kind::pod, set.ref.key.ns, uid_);
  unchecked_.insert(owned.begin(), owned.end());
}

bool Roster::is_valid_for(const StatefulSet& set) const {
  return set.object.uid == uid_ && set.spec.equals(set_->at("spec"));
}

void Roster::note_change(const StatefulSet& set, const Ref& changed) {
  if (changed.kind == Kind::pod) unchecked_.insert(changed.key);
  // A PVC's name ends in its pod's name, so this covers both.
  if (const auto ordinal = watch::Ordinal::of(changed.key.name)) mark_unchecked(set, ordinal->number);
}

std::vector<Key> Roster::unchecked_pods(const ObjectCache& cache) {
  std::erase_if(unchecked_, [&](const Key& key) {
    const Pod* pod = cache.pod(key);
    return pod == nullptr || !pod->is_controlled_by(uid_);
  });
  return {unchecked_.begin(), unchecked_.end()};
}

void Roster::mark_steady(const StatefulSet& set, int ordinal, std::string_view revision) {
  unchecked_.erase(set.pod_key(ordinal));
  steady_.add(ordinal);
  by_revision_[std::string(revision)].add(ordinal);
}

bool Roster::mark_unchecked(const StatefulSet& set, int ordinal) {
  if (!icl::contains(steady_, int64_t{ordinal})) return false;
  unchecked_.insert(set.pod_key(ordinal));
  steady_.subtract(ordinal);
  for (auto& [revision, ordinals] : by_revision_) ordinals.subtract(ordinal);
  std::erase_if(by_revision_, [](const auto& entry) { return entry.second.empty(); });
  return true;
}

std::optional<int> Roster::lowest() const {
  return steady_.empty() ? std::nullopt : std::optional(static_cast<int>(icl::first(*steady_.begin())));
}

std::vector<int> Roster::surplus(const StatefulSet& set, size_t limit) const {
  const Ordinals outside = steady_ - Ordinals::interval_type::right_open(set.start, set.end());
  std::vector<int> highest;
  for (auto run = outside.rbegin(); run != outside.rend(); ++run) {
    for (int64_t ordinal = icl::last(*run); ordinal >= icl::first(*run) && highest.size() < limit; --ordinal)
      highest.push_back(static_cast<int>(ordinal));
  }
  return highest;
}

int64_t Roster::skip_up(int64_t ordinal) const {
  const auto run = steady_.find(ordinal);
  return run == steady_.end() ? ordinal : icl::last(*run) + 1;
}

int64_t Roster::skip_down(int64_t ordinal, std::optional<std::string_view> revision) const {
  const Ordinals* ordinals = steady(revision);
  if (ordinals == nullptr) return ordinal;
  const auto run = ordinals->find(ordinal);
  return run == ordinals->end() ? ordinal : icl::first(*run) - 1;
}

int Roster::count(std::optional<std::string_view> revision) const {
  const Ordinals* ordinals = steady(revision);
  return ordinals == nullptr ? 0 : static_cast<int>(icl::length(*ordinals));
}

std::set<std::string_view> Roster::revisions() const {
  std::set<std::string_view> names;
  for (const auto& [revision, ordinals] : by_revision_) names.insert(revision);
  return names;
}

const Roster::Ordinals* Roster::steady(std::optional<std::string_view> revision) const {
  if (!revision) return &steady_;
  const auto found = by_revision_.find(*revision);
  return found == by_revision_.end() ? nullptr : &found->second;
}

}  // namespace rollcall::controllers
