#include "zones/publish/partial_updater.hpp"

#include <utility>

namespace rollcall::zones {
namespace {

/// Finding all linked endpoints normally takes one or two rounds. Only a long chain of shared names takes more.
constexpr int max_rounds = 4;

/// A StatefulSet's pod is named HOSTNAME, and a Job's is named HOSTNAME-SUFFIX unless that would be too long.
bool is_named_after(std::string_view name, std::string_view hostname) {
  return name.starts_with(hostname) && (name.size() == hostname.size() || name[hostname.size()] == '-');
}

/// Returns the name without its last dash and what follows.
std::string_view without_suffix(std::string_view name) {
  return name.substr(0, name.rfind('-'));
}

/// Leaves out each name that is another with a suffix, which halves the index for a Job. A search tries both forms.
std::vector<uint32_t> hashes_to_index(const LabelSet& names) {
  std::vector<uint32_t> hashes;
  for (const std::string& name : names) {
    const std::string_view stem = without_suffix(name);
    const bool is_found_by_stem = stem != name && names.contains(stem) && !names.contains(without_suffix(stem));
    if (!is_found_by_stem) hashes.push_back(hash_of(name));
  }
  return hashes;
}

}  // namespace

bool PartialUpdater::suits(const ServiceInputs& inputs, const ServiceRecords& published) {
  bool suits = published.endpoint_count() >= min_endpoints;
  // A member without a hostname is labelled by its address, by which it cannot be found.
  if (suits && inputs.members) {
    inputs.members->for_each_hostname(
        "", [&](std::string_view /*name*/, const std::string& hostname) { suits &= watch::is_dns_label(hostname); });
  }
  return suits;
}

PartialUpdater::PartialUpdater(const ServiceInputs& inputs, const ServiceRecords& published,
                               const RecordOptions& options, Reclaimer& reclaimer)
    : inputs_(inputs), options_(options), slices_by_name_(reclaimer), max_touched_(published.endpoint_count()) {
  options_.ignore_empty_services = false;
  for (const Slice& slice : inputs.slices) {
    for (const uint32_t hash : hashes_to_index(names_in(slice))) slices_by_name_.insert(hash, &slice);
  }
  if (!inputs.members) return;
  inputs.members->for_each_hostname("", [&](std::string_view name, const std::string& hostname) {
    if (!is_named_after(name, hostname)) unrelated_names_.emplace(hostname, name);
  });
}

bool PartialUpdater::note_added(const Slice& slice) {
  LabelSet names = names_in(slice);
  for (const uint32_t hash : hashes_to_index(names)) slices_by_name_.insert(hash, &slice);
  return touch(std::move(names));
}

bool PartialUpdater::note_removed(const Slice& slice) {
  LabelSet names = names_in(slice);
  for (const uint32_t hash : hashes_to_index(names)) slices_by_name_.erase(hash, &slice);
  return touch(std::move(names));
}

bool PartialUpdater::note_member_added(const std::string& name, const std::string& hostname) {
  if (!is_named_after(name, hostname)) unrelated_names_.emplace(hostname, name);
  return watch::is_dns_label(hostname) && touch({name, hostname});
}

bool PartialUpdater::note_member_removed(const std::string& name, const std::string& hostname) {
  unrelated_names_.erase({hostname, name});
  return touch({name, hostname});
}

void PartialUpdater::add_members_with(LabelSet& names) const {
  if (!inputs_.members) return;
  LabelSet linked;
  for (const std::string& wanted : names) {
    if (auto hostname = inputs_.members->hostname_of(wanted)) linked.insert(std::move(*hostname));
    inputs_.members->for_each_hostname(wanted + "-", [&](std::string_view name, const std::string& hostname) {
      if (hostname == wanted) linked.emplace(name);
    });
    for (auto other = unrelated_names_.lower_bound({wanted, ""});
         other != unrelated_names_.end() && other->first == wanted; ++other)
      linked.insert(other->second);
  }
  names.merge(linked);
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
  for (const std::string& name : names) {
    for (const std::string_view form : {std::string_view(name), without_suffix(name)})
      slices_by_name_.for_each(hash_of(form), [&](const Slice* slice) { candidates.insert(slice); });
  }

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
    add_members_with(names);
    linked.slices = endpoints_with(names);
  }
  if (inputs_.members) {
    linked.members = std::make_unique<MemberPods>();
    for (const std::string& name : names) linked.members->take_from(*inputs_.members, name);
  }

  return Patch{std::move(names), draft_service(key, linked, options_).value()};
}

}  // namespace rollcall::zones
