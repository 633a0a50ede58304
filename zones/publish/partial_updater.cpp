#include "zones/publish/partial_updater.hpp"

#include <utility>

namespace rollcall::zones {
namespace {

/// Finding all linked endpoints normally takes one or two rounds. Only a long chain of shared names takes more.
constexpr int max_rounds = 4;

}  // namespace

bool PartialUpdater::suits(const ServiceInputs& inputs, const ServiceRecords& published) {
  return published.endpoint_count() >= min_endpoints &&
         (!inputs.members || inputs.members->use_own_names_as_hostnames());
}

PartialUpdater::PartialUpdater(const ServiceInputs& inputs, const ServiceRecords& published,
                               const RecordOptions& options, Reclaimer& reclaimer)
    : inputs_(inputs), options_(options), slices_by_name_(reclaimer), max_touched_(published.endpoint_count()) {
  options_.ignore_empty_services = false;
  for (const Slice& slice : inputs.slices) {
    for (const std::string& name : names_in(slice)) slices_by_name_.insert(hash_of(name), &slice);
  }
}

bool PartialUpdater::note_added(const Slice& slice) {
  LabelSet names = names_in(slice);
  for (const std::string& name : names) slices_by_name_.insert(hash_of(name), &slice);
  return touch(std::move(names));
}

bool PartialUpdater::note_removed(const Slice& slice) {
  LabelSet names = names_in(slice);
  for (const std::string& name : names) slices_by_name_.erase(hash_of(name), &slice);
  return touch(std::move(names));
}

bool PartialUpdater::note_member(const std::string& name, const watch::Pod* pod) {
  return touch({name}) && (pod == nullptr || (pod->hostname == name && watch::is_dns_label(name)));
}

void PartialUpdater::add_names(const watch::Endpoint& endpoint, LabelSet& names) const {
  const std::string& label = *names.insert(label_of(endpoint, options_).first).first;
  if (options_.imported) names.insert(imported_label(label, endpoint));
  if (!endpoint.pod_name.empty()) names.emplace(endpoint.pod_name);
}

LabelSet PartialUpdater::names_in(const Slice& slice) const {
  LabelSet names;
  for (const watch::Endpoint& endpoint : slice.second.endpoints) add_names(endpoint, names);
  return names;
}

bool PartialUpdater::touch(LabelSet names) {
  touched_.merge(names);
  return touched_.size() <= max_touched_;
}

ServiceInputs::Slices PartialUpdater::endpoints_with(LabelSet& names) const {
  std::set<const Slice*> candidates;
  for (const std::string& name : names)
    slices_by_name_.for_each(hash_of(name), [&](const Slice* slice) { candidates.insert(slice); });

  ServiceInputs::Slices excerpts;
  for (const Slice* slice : candidates) {
    watch::EndpointSlice& excerpt = excerpts[slice->first];
    excerpt.ports = slice->second.ports;
    excerpt.version = slice->second.version;
    for (const watch::Endpoint& endpoint : slice->second.endpoints) {
      if (!names.contains(label_of(endpoint, options_).first) && !names.contains(endpoint.pod_name)) continue;
      add_names(endpoint, names);
      excerpt.endpoints.push_back(endpoint);
    }
  }
  return excerpts;
}

std::optional<PartialUpdater::Patch> PartialUpdater::take_patch(const watch::Key& key) {
  LabelSet names = std::exchange(touched_, {});
  ServiceInputs linked{inputs_.service};
  int rounds = 0;
  for (size_t known = 0; known < names.size();) {
    if (++rounds > max_rounds) return std::nullopt;
    known = names.size();
    linked.slices = endpoints_with(names);
  }
  if (inputs_.members) {
    linked.members = std::make_unique<MemberPods>();
    for (const std::string& name : names) linked.members->take_from(*inputs_.members, name);
  }

  return Patch{std::move(names), draft_service(key, linked, options_).value()};
}

}  // namespace rollcall::zones
