#include "zones/publish/publisher.hpp"

#include <unordered_set>
#include <utility>

#include <fmt/format.h>

namespace rollcall::zones {

using watch::Key;

namespace {

/// As long as `rollcall top` looks back.
constexpr Duration departure_memory = 1min;

std::string pod_of(const watch::Endpoint& endpoint, const std::string& ns) {
  return Key{endpoint.pod_scope.empty() ? ns : std::string(endpoint.pod_scope), std::string(endpoint.pod_name)}
      .to_string();
}

uint32_t index_hash(const Key& key) {
  return hash_of(key.to_string());
}

/// The slice controller gives a Service that has a selector at least one slice, and copies its labels to each. So those
/// match together. Nothing is known of the labels on other Services' slices.
bool is_whole(const ServiceInputs& inputs) {
  if (!inputs.service) return false;
  return inputs.service->type == watch::Service::Type::external_name ||
         (!inputs.service->selector.empty() && !inputs.slices.empty());
}

/// Returns false, having changed nothing, if the change takes a whole draft after all.
bool publish_patch(Catalog& catalog, std::shared_ptr<const ServiceRecords>& slot, const PartialUpdater::Patch& patch) {
  auto next = slot->splice(patch.labels, patch.part);
  // An empty Service may not be served at all.
  if (!next || next->endpoint_count() == 0) return false;
  catalog.replace(slot, std::move(next), patch.labels);
  return true;
}

}  // namespace

Publisher::Publisher(RecordOptions options) : options_(std::move(options)), catalog_(options_.transferable) {
  if (options_.external) catalog_.external = std::make_unique<Catalog>(options_.transferable);
  if (options_.isolation.is_on()) catalog_.isolate(options_.isolation);
}

void Publisher::apply(watch::Change change, WallTime now) {
  const Key& key = change.ref.key;
  if (catalog_.is_ready()) note_departures(change, now);
  switch (change.ref.kind) {
    case watch::Kind::namespace_object:
      return apply_namespace(key.name, std::get_if<watch::Namespace>(&change.object));
    case watch::Kind::service: {
      auto* service = std::get_if<watch::Service>(&change.object);
      FiledService& filed = file_service(key);
      filed.second.inputs.service = service != nullptr ? std::optional(std::move(*service)) : std::nullopt;
      return mark_for_rebuild(filed);
    }
    case watch::Kind::endpoint_slice:
      return apply_slice(key, std::get_if<watch::EndpointSlice>(&change.object));
    case watch::Kind::pod:
      apply_member(change, now);
      if (catalog_.tenants) catalog_.tenants->apply_pod(key, std::get_if<watch::Pod>(&change.object));
      return apply_pod(key, std::get_if<watch::Pod>(&change.object));
    default:
      return;
  }
}

const watch::Service* Publisher::find_service(const Key& key) const {
  const auto entry = services_.find(key);
  return entry != services_.end() && entry->second.inputs.service ? &*entry->second.inputs.service : nullptr;
}

void Publisher::set_options(RecordOptions options) {
  if (options == options_) return;
  options_ = std::move(options);
  for (const auto& [name, labels] : namespaces_) changed_namespaces_.insert(name);
  for (FiledService& service : services_) mark_for_rebuild(service);
  for (const auto& [key, entry] : pods_) changed_pods_.insert(key);
}

const watch::Labels* Publisher::labels_of(const std::string& ns) const {
  const auto entry = namespaces_.find(ns);
  return entry != namespaces_.end() ? &entry->second : nullptr;
}

Tenant Publisher::tenant_of(const std::string& ns, const watch::Labels* labels) const {
  return Tenant(options_.isolation.tenant_of(ns, labels != nullptr ? *labels : watch::Labels()));
}

void Publisher::apply_namespace(const std::string& name, watch::Namespace* ns) {
  const watch::Labels* before = labels_of(name);
  const bool comes_or_goes = (before != nullptr) != (ns != nullptr);
  const bool moves = tenant_of(name, before) != tenant_of(name, ns != nullptr ? &ns->labels : nullptr);
  if (ns != nullptr) {
    namespaces_[name] = std::move(ns->labels);
  } else {
    namespaces_.erase(name);
  }
  if (comes_or_goes || moves) changed_namespaces_.insert(name);
  if (moves || (comes_or_goes && options_.only_reported_namespaces)) mark_namespace_for_rebuild(name);
}

void Publisher::apply_slice(const Key& key, watch::EndpointSlice* slice) {
  const uint32_t hash = index_hash(key);
  FiledService* owner = slice_owners_.find(hash, [&](const FiledService* service) {
    return service->first.ns == key.ns && service->second.inputs.slices.contains(key.name);
  });
  if (owner != nullptr) {
    ServiceEntry& entry = owner->second;
    const auto old = entry.inputs.slices.find(key.name);
    if (entry.updater && !entry.updater->note_removed(*old)) entry.updater.reset();
    entry.inputs.slices.erase(old);
    slice_owners_.erase(hash, owner);
    mark_for_patch(*owner);
  }
  if (slice == nullptr || slice->service.empty()) return;

  owner = &file_service({key.ns, slice->service});
  ServiceEntry& entry = owner->second;
  const auto added = entry.inputs.slices.emplace(key.name, std::move(*slice)).first;
  if (entry.updater && !entry.updater->note_added(*added)) entry.updater.reset();
  slice_owners_.insert(hash, owner);
  mark_for_patch(*owner);
}

void Publisher::apply_pod(const Key& key, const watch::Pod* pod) {
  if (!options_.verified_pods) return;
  const bool counts = pod != nullptr && pod->holds_addresses();
  PodEntry& entry = pods_[key];
  entry.addresses = {};
  if (counts)
    std::copy_n(pod->addresses.begin(), std::min(pod->addresses.size(), entry.addresses.size()),
                entry.addresses.begin());
  entry.is_on_host_network = counts && pod->is_on_host_network;
  // A pod that is ending may have given its address up already.
  entry.has_known_search_path = counts && pod->has_usual_search_path && !pod->deletion;
  if (counts && options_.pod_details) {
    watch::Labels details = pod->labels;
    details.add("", key.name);
    if (!entry.details || *entry.details != details)
      entry.details = std::make_shared<const watch::Labels>(std::move(details));
  }
  changed_pods_.insert(key);
}

void Publisher::apply_member(const watch::Change& change, WallTime now) {
  const Key& key = change.ref.key;
  const auto* pod = std::get_if<watch::Pod>(&change.object);
  const bool is_member = pod != nullptr && !pod->subdomain.empty() && pod->labels.find(watch::label::pod_name) &&
                         key.name.size() <= MemberPods::longest_name;
  const auto note = [&](FiledService& service, const watch::Pod* member) {
    auto& updater = service.second.updater;
    if (updater && !updater->note_member(key.name, member)) updater.reset();
    mark_for_patch(service);
  };
  if (FiledService* owner = owner_of_member(key)) {
    const bool lives_on = pod != nullptr ? !is_member : std::get<watch::Gone>(change.object).still_exists;
    owner->second.inputs.members->erase(key.name, !lives_on, now);
    member_owners_.erase(index_hash(key), owner);
    note(*owner, nullptr);
    if (pod == nullptr || pod->subdomain != owner->first.name) remind(owner->first, now);
  }
  if (!is_member || !options_.pod_records) return;

  FiledService& owner = file_service({key.ns, pod->subdomain});
  auto& members = owner.second.inputs.members;
  if (!members) members = std::make_unique<MemberPods>();
  members->put(key.name, *pod);
  member_owners_.insert(index_hash(key), &owner);
  note(owner, pod);
}

void Publisher::remind(const Key& service, WallTime now) {
  std::pair reminder(MemberPods::expiry(now), service);
  if (reminders_.empty() || reminders_.back() != reminder) reminders_.push_back(std::move(reminder));
}

void Publisher::trust_pods(bool trusted) {
  pods_trusted_ = trusted;
  for (FiledService& service : services_) {
    if (service.second.inputs.members || service.second.updater) mark_for_rebuild(service);
  }
}

void Publisher::note_departures(const watch::Change& change, WallTime now) {
  constexpr size_t most_departures = 4096;
  const Key& key = change.ref.key;
  if (const auto* slice = std::get_if<watch::EndpointSlice>(&change.object)) {
    for (const watch::Endpoint& endpoint : slice->endpoints) {
      if (endpoint.terminating && !endpoint.pod_name.empty())
        departures_.push_back({now, endpoint.address, pod_of(endpoint, key.ns)});
    }
  }
  const auto* pod = std::get_if<watch::Pod>(&change.object);
  const auto known = change.ref.kind == watch::Kind::pod && (pod == nullptr || !pod->holds_addresses())
                         ? pods_.find(key)
                         : pods_.end();
  if (known != pods_.end()) {
    for (const auto& address : known->second.addresses) {
      if (address) departures_.push_back({now, *address, key.to_string()});
    }
  }
  while (departures_.size() > most_departures) departures_.pop_front();
}

std::map<Address, std::string> Publisher::name_pods(const std::set<Address>& addresses, WallTime now) const {
  std::map<Address, std::set<std::string>> found;
  const auto note = [&](const std::optional<Address>& address, const auto& name_pod) {
    if (address && addresses.contains(*address)) found[*address].insert(name_pod());
  };
  for (const Departure& departure : departures_) {
    if (now - departure.time <= departure_memory) note(departure.address, [&] { return departure.pod; });
  }
  for (const auto& pod : pods_) {
    for (const auto& address : pod.second.addresses) note(address, [&] { return pod.first.to_string(); });
  }
  for (const FiledService& service : services_) {
    for (const auto& [name, slice] : service.second.inputs.slices) {
      for (const watch::Endpoint& endpoint : slice.endpoints) {
        if (!endpoint.pod_name.empty()) note(endpoint.address, [&] { return pod_of(endpoint, service.first.ns); });
      }
    }
  }
  std::map<Address, std::string> names;
  for (const Address& address : addresses) {
    const std::string ns = catalog_.tenants && !found.contains(address) ? catalog_.tenants->namespace_at(address) : "";
    if (!ns.empty()) names.emplace(address, ns + "/?");
  }
  for (const auto& [address, pods] : found) {
    if (pods.size() == 1) names.emplace(address, *pods.begin());
  }
  return names;
}

void Publisher::for_each_published(const std::function<void(const ServiceRecords&)>& visit) const {
  for (const auto& [key, entry] : services_) {
    if (entry.published) visit(*entry.published);
  }
}

Publisher::FiledService& Publisher::file_service(const Key& key) {
  return *services_.try_emplace(key).first;
}

Publisher::FiledService* Publisher::owner_of_member(const Key& key) const {
  return member_owners_.find(index_hash(key), [&](const FiledService* service) {
    return service->first.ns == key.ns && service->second.inputs.members->contains(key.name);
  });
}

void Publisher::mark_for_patch(FiledService& service) {
  if (!std::exchange(service.second.is_changed, true)) changed_services_.push_back(&service);
}

void Publisher::mark_for_rebuild(FiledService& service) {
  service.second.updater.reset();
  mark_for_patch(service);
}

void Publisher::mark_namespace_for_rebuild(const std::string& name) {
  for (auto entry = services_.lower_bound({name, ""}); entry != services_.end() && entry->first.ns == name; ++entry)
    mark_for_rebuild(*entry);
  for (auto entry = pods_.lower_bound({name, ""}); entry != pods_.end() && entry->first.ns == name; ++entry)
    changed_pods_.insert(entry->first);
}

bool Publisher::is_served(const std::string& ns) const {
  if (options_.only_reported_namespaces && !namespaces_.contains(ns)) return false;
  return options_.namespaces.empty() || options_.namespaces.contains(ns);
}

void Publisher::publish(WallTime now) {
  publish_changes(now);
  if (!catalog_.is_provisional()) return;
  catalog_.set_knows_pods(true);
  catalog_.set_provisional(false);
}

void Publisher::publish_changes(WallTime now) {
  for (const std::string& name : std::exchange(changed_namespaces_, {})) publish_namespace(name);
  for (; !reminders_.empty() && reminders_.front().first <= now; reminders_.pop_front())
    mark_for_patch(file_service(reminders_.front().second));
  RecordOptions options = options_;
  options.pod_records &= pods_trusted_;
  for (FiledService* service : std::exchange(changed_services_, {})) publish_service(*service, options, now);
  for (const Key& key : std::exchange(changed_pods_, {})) publish_pod(key);
  catalog_.commit(now);
}

void Publisher::publish_provisionally(std::vector<watch::Change> objects, WallTime now, bool has_all_pods) {
  for (watch::Change& change : objects) apply(std::move(change), now);
  catalog_.set_provisional(true);
  catalog_.set_knows_pods(has_all_pods);
  publish_changes(now);

  for (const auto& [name, labels] : std::exchange(namespaces_, {})) changed_namespaces_.insert(name);
  if (catalog_.tenants) catalog_.tenants->remove_all_pods();
  for (FiledService& service : services_) {
    mark_for_rebuild(service);
    service.second.inputs = {};
  }
  for (auto& [key, entry] : pods_) apply_pod(key, nullptr);
  slice_owners_.clear();
  member_owners_.clear();
}

void Publisher::for_each_pod_input(const std::function<void(watch::Change)>& visit) const {
  std::unordered_set<uint64_t> saved;
  const auto save = [&](const Key& key, watch::Pod pod) {
    if (catalog_.tenants) saved.insert(TenantDirectory::digest_of(key));
    visit({{watch::Kind::pod, key}, std::move(pod)});
  };
  for (const auto& [key, entry] : pods_) {
    const bool saved_as_member = pods_trusted_ && owner_of_member(key) != nullptr;
    if (!entry.addresses[0] || saved_as_member) continue;
    watch::Pod pod{{}, "", "", {*entry.addresses[0]}};
    if (entry.addresses[1]) pod.addresses.push_back(*entry.addresses[1]);
    pod.is_on_host_network = entry.is_on_host_network;
    save(key, std::move(pod));
  }
  for (const auto& [key, entry] : services_) {
    if (!pods_trusted_ || !entry.inputs.members) continue;
    entry.inputs.members->for_each(key.name, [&, &ns = key.ns](const std::string& name, const watch::Pod& pod) {
      save({ns, name}, pod);
    });
  }
  if (!catalog_.tenants) return;
  // The directory does not know its pods' names, so they get ones that no real pod can have.
  catalog_.tenants->for_each_pod([&](const std::string& ns, uint64_t digest, watch::Pod pod) {
    if (!saved.contains(digest)) visit({{watch::Kind::pod, {ns, fmt::format("_{:x}", digest)}}, std::move(pod)});
  });
}

void Publisher::for_each_input(const std::function<void(watch::Change)>& visit) const {
  using watch::Kind;
  for (const auto& [name, labels] : namespaces_)
    visit({{Kind::namespace_object, {"", name}}, watch::Namespace{labels}});
  for_each_pod_input(visit);
  for (const auto& [key, entry] : services_) {
    const ServiceInputs& inputs = entry.inputs;
    const std::string& ns = key.ns;
    if (inputs.service) visit({{Kind::service, key}, *inputs.service});
    const MemberPods* members = pods_trusted_ ? inputs.members.get() : nullptr;

    for (const auto& [name, slice] : inputs.slices) {
      // Deleted members are not saved, so neither are the endpoints that they hide.
      watch::EndpointSlice kept{.service = slice.service, .ports = slice.ports, .version = slice.version};
      for (const watch::Endpoint& endpoint : slice.endpoints) {
        if (members == nullptr || !members->was_deleted(endpoint)) kept.endpoints.push_back(endpoint);
      }
      visit({{Kind::endpoint_slice, {ns, name}}, std::move(kept)});
    }
  }
}

std::shared_ptr<const ServiceRecords> Publisher::pack(std::optional<ServiceDraft> draft, const Key& key,
                                                      const ServiceInputs& inputs) const {
  if (!draft) return nullptr;
  const watch::Isolation& rules = options_.isolation;
  if (rules.is_on() && !inputs.service->is_shared && !rules.shared_namespaces.contains(key.ns))
    draft->tenant = tenant_of(key.ns, labels_of(key.ns));
  return ServiceRecords::pack(std::move(*draft));
}

void Publisher::publish_namespace(const std::string& name) {
  catalog_.place_in_tenant(name, labels_of(name));
  if (namespaces_.contains(name) && is_served(name)) {
    if (published_namespaces_.insert(name).second) catalog_.add_namespace(name);
  } else if (published_namespaces_.erase(name) > 0) {
    catalog_.remove_namespace(name);
  }
}

void Publisher::publish_service(FiledService& service, const RecordOptions& options, WallTime now) {
  auto& [key, entry] = service;
  ServiceInputs& inputs = entry.inputs;
  entry.is_changed = false;
  if (inputs.members) {
    if (inputs.members->forget_deleted(now, [&] { return inputs.listed_pods(); })) remind(key, now);
    if (inputs.members->empty()) inputs.members.reset();
  }
  const bool is_shown = is_served(key.ns) && (!options.only_whole_services || is_whole(inputs));
  if (!is_shown) entry.updater.reset();
  const auto before = entry.published;
  auto patch = entry.updater ? entry.updater->take_patch(key) : std::nullopt;
  if (patch && publish_patch(catalog_, entry.published, *patch)) {
    entry.updater->note_size(*entry.published);
  } else {
    patch.reset();
    entry.updater.reset();
    catalog_.replace(entry.published, pack(is_shown ? draft_service(key, inputs, options) : std::nullopt, key, inputs));
    if (entry.published && PartialUpdater::suits(inputs, *entry.published))
      entry.updater = std::make_unique<PartialUpdater>(inputs, *entry.published, options, reclaimer_);
  }
  publish_hidden_service(key, inputs, options);
  if (catalog_.external) publish_external_service(service, before.get(), options, patch);
  if (inputs.empty()) services_.erase(services_.find(key));
}

void Publisher::publish_hidden_service(const Key& key, const ServiceInputs& inputs, const RecordOptions& options) {
  const bool is_in_front = !is_served(key.ns) && inputs.lists_any_of(options.own_addresses);
  const auto publish_in = [&](Catalog& catalog, auto& slots, const auto& make_draft) {
    auto draft = is_in_front ? make_draft(key, inputs, options) : std::nullopt;
    if (draft) return catalog.replace_hidden(slots[key], pack(std::move(draft), key, inputs));
    if (const auto old = slots.extract(key)) catalog.replace_hidden(old.mapped(), nullptr);
  };
  publish_in(catalog_, hidden_services_, draft_service);
  if (catalog_.external) publish_in(*catalog_.external, hidden_external_services_, draft_external_service);
}

void Publisher::publish_external_service(const FiledService& service, const ServiceRecords* before,
                                         const RecordOptions& options,
                                         const std::optional<PartialUpdater::Patch>& patch) {
  const auto& [key, entry] = service;
  const ServiceInputs& inputs = entry.inputs;
  auto& slot = external_services_[key];
  // Without external addresses, it is served by its endpoints, and only while some are ready.
  if (options.external_headless && entry.published && !entry.published->hosts().empty() &&
      inputs.service->external_addresses.empty()) {
    // A headless Service then has the very same records in both catalogs.
    if (entry.published->is_headless() && patch && slot.get() == before)
      return catalog_.external->replace(slot, entry.published, patch->labels);
    if (entry.published->is_headless()) return catalog_.external->replace(slot, entry.published);
    if (patch && slot && publish_patch(*catalog_.external, slot, *patch)) return;
  }
  auto draft = is_served(key.ns) ? draft_external_service(key, inputs, options) : std::nullopt;
  catalog_.external->replace(slot, pack(std::move(draft), key, inputs));
  if (!slot) external_services_.erase(key);
}

void Publisher::publish_pod(const Key& key) {
  PodEntry& entry = pods_.at(key);
  for (size_t i = 0; i < entry.addresses.size(); ++i) {
    const std::optional<Address>& address = entry.addresses[i];
    catalog_.replace(entry.published[i], address && is_served(key.ns)
                                             ? std::make_shared<const PodRecord>(PodRecord{
                                                   *address, key.ns, entry.details, entry.has_known_search_path})
                                             : nullptr);
  }
  if (!entry.addresses[0]) pods_.erase(key);
}

}  // namespace rollcall::zones
