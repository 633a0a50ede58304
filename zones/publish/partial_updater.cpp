#include "zones/publish/partial_updater.hpp"

#include <utility>

namespace rollcall::zones {
namespace {

/// Real changes take one or two. Only a long chain of shared names takes more.
constexpr int most_rounds = 4;

}  // namespace

bool PartialUpdater::suits(const ServiceInputs& inputs, const ServiceRecords& published, const RecordOptions& options) {
  // Topology zones link endpoints by address, and an imported endpoint's label also holds its cluster.
  return published.endpoint_count() >= least_endpoints && !(options.zonal && published.is_headless()) &&
         !options.imported && (!inputs.members || inputs.members->answer_to_their_names());
}

PartialUpdater::PartialUpdater(const ServiceInputs& inputs, const ServiceRecords& published,
                               const RecordOptions& options, Reclaimer& reclaimer)
    : inputs_(inputs), options_(options), slices_by_name_(reclaimer), most_touched_(published.endpoint_count()) {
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

LabelSet PartialUpdater::names_in(const Slice& slice) const {
  LabelSet names;
  for (const watch::Endpoint& endpoint : slice.second.endpoints) {
    names.insert(label_of(endpoint, options_).first);
    if (!endpoint.pod_name.empty()) names.emplace(endpoint.pod_name);
  }
  return names;
}

bool PartialUpdater::touch(LabelSet names) {
  touched_.merge(names);
  return touched_.size() <= most_touched_;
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
      std::string label = label_of(endpoint, options_).first;
      if (!names.contains(label) && !names.contains(endpoint.pod_name)) continue;
      names.insert(std::move(label));
      if (!endpoint.pod_name.empty()) names.emplace(endpoint.pod_name);
      excerpt.endpoints.push_back(endpoint);
    }
  }
  return excerpts;
}

std::optional<PartialUpdater::Update> PartialUpdater::take_update(const watch::Key& key,
                                                                  const ServiceRecords& published) {
  LabelSet names = std::exchange(touched_, {});
  ServiceInputs linked{inputs_.service};
  int rounds = 0;
  for (size_t known = 0; known < names.size();) {
    if (++rounds > most_rounds) return std::nullopt;
    known = names.size();
    linked.slices = endpoints_with(names);
  }
  if (inputs_.members) {
    linked.members = std::make_unique<Members>();
    for (const std::string& name : names) linked.members->take_from(*inputs_.members, name);
  }

  ServiceDraft part = draft_service(key, linked, options_).value();
  Update update;
  for (const ServiceDraft::Host& host : part.hosts) update.suspects.insert(host.address);
  for (const std::string& name : names) {
    for (const ServiceRecords::Host& host : published.hosts_named(name))
      update.suspects.insert(published.address(host));
  }
  update.records = published.splice(names, std::move(part));
  // An empty Service may not be served at all.
  if (!update.records || update.records->endpoint_count() == 0) return std::nullopt;
  most_touched_ = update.records->endpoint_count();
  return update;
}

}  // namespace rollcall::zones
