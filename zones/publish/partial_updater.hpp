#pragma once

#include <set>

#include "zones/catalog/hash_index.hpp"
#include "zones/publish/drafting.hpp"

namespace rollcall::zones {

/// Updates a large Service's records without rebuilding them all.
///
/// An endpoint has two names: its DNS label and its pod's name. It can affect only the endpoints that share one of
/// those. So running draft_service() on just the endpoints that names link to a change gives the same records for them
/// as a full rebuild.
class PartialUpdater {
 public:
  /// Below this many endpoints, a full rebuild takes a fraction of a millisecond.
  static constexpr size_t min_endpoints = 256;

  /// The arguments for ServiceRecords::splice().
  struct Patch {
    LabelSet labels;
    ServiceDraft part;
  };

  /// Whether partial updates are worthwhile and valid for a Service. `published` must be the records of `inputs`.
  static bool suits(const ServiceInputs& inputs, const ServiceRecords& published);

  /// The updater is valid while the Service object and the options stay the same. It must be told of every other
  /// change.
  PartialUpdater(const ServiceInputs& inputs, const ServiceRecords& published, const RecordOptions& options,
                 Reclaimer& reclaimer);

  /// These four return false if a full rebuild is needed, after which the updater must be discarded.
  [[nodiscard]] bool note_added(const ServiceInputs::Slices::value_type& slice);
  [[nodiscard]] bool note_removed(const ServiceInputs::Slices::value_type& slice);
  [[nodiscard]] bool note_member_added(const std::string& name, const std::string& hostname);
  [[nodiscard]] bool note_member_removed(const std::string& name, const std::string& hostname);

  /// Returns nothing if a full rebuild is needed after all.
  std::optional<Patch> take_patch(const watch::Key& key);
  void note_size(const ServiceRecords& published) { max_touched_ = published.endpoint_count(); }

 private:
  using Slice = ServiceInputs::Slices::value_type;

  void add_names(const watch::Endpoint& endpoint, LabelSet& names) const;
  LabelSet names_in(const Slice& slice) const;
  bool touch(LabelSet names);
  /// Returns the endpoints that have one of `names`, and adds their other names to `names`.
  ServiceInputs::Slices endpoints_with(LabelSet& names) const;

  /// Adds the other name of each member that has one of `names`.
  void add_members_with(LabelSet& names) const;

  const ServiceInputs& inputs_;
  RecordOptions options_;
  HashIndex<const Slice*> slices_by_name_;
  /// The hostname and name of each member that cannot be found by searching the sorted names for its hostname.
  std::set<std::pair<std::string, std::string>> unrelated_names_;
  LabelSet touched_;
  /// Beyond this many changed names, a full rebuild is quicker.
  size_t max_touched_;
};

}  // namespace rollcall::zones
