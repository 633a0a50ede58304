#include "zones/publish/publisher.hpp"

#include <utility>

namespace rollcall::zones {

using watch::Key;

namespace {

/// Whether a watch with a label selector is sure to have seen the Service's slices. The EndpointSlice controller gives
/// a Service that has a selector at least one slice, and copies the Service's labels to each. Other Services' slices
/// may have any labels.
bool is_whole(const ServiceInputs& inputs) {
  if (!inputs.service) return false;
  return inputs.service->type == watch::Service::Type::external_name ||
         (!inputs.service->selector.empty() && !inputs.slices.empty());
}

/// Returns false, having changed nothing, if a full rebuild is needed after all.
bool publish_patch(Catalog& catalog, std::shared_ptr<const ServiceRecords>& slot, const PartialUpdater::Patch& patch) {
  auto next = slot->splice(patch.labels, patch.part);
  // A Service without endpoints may have to be unpublished, which only a full rebuild decides.
  if (!next || next->endpoint_count() == 0) return false;
  catalog.replace(slot, std::move(next), patch.labels);
  return true;
}

}  // namespace

Publisher::Publisher(RecordOptions options, const Log& log)
    : options_(std::move(options)), catalog_(options_.transferable) {
  if (options_.external) catalog_.external = std::make_unique<Catalog>(options_.transferable);
  if (options_.isolation.is_on()) catalog_.isolate(options_.isolation, log);
}

void Publisher::apply(watch::Change change, WallTime now) {
  const Key& key = change.ref.key;
  if (catalog_.is_ready()) pod_names_.note_change(change, now);
  switch (change.ref.kind) {
    case watch::Kind::namespace_object:
      return apply_namespace(key.name, std::get_if<watch::Namespace>(&change.object));
    case watch::Kind::service: {
      auto* service = std::get_if<watch::Service>(&change.object);
      KeyedService& keyed = find_or_add_service(key);
      keyed.second.inputs.service = service != nullptr ? std::optional(std::move(*service)) : std::nullopt;
      return mark_for_rebuild(keyed);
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
  const auto entry = objects_.services.find(key);
  return entry != objects_.services.end() && entry->second.inputs.service ? &*entry->second.inputs.service : nullptr;
}

void Publisher::set_options(RecordOptions options) {
  if (options == options_) return;
  options_ = std::move(options);
  for (const auto& [name, labels] : objects_.namespaces) changed_namespaces_.insert(name);
  for (KeyedService& service : objects_.services) mark_for_rebuild(service);
  for (const auto& [key, entry] : objects_.pods) changed_pods_.insert(key);
}

const watch::Labels* Publisher::labels_of(const std::string& ns) const {
  const auto entry = objects_.namespaces.find(ns);
  return entry != objects_.namespaces.end() ? &entry->second : nullptr;
}

Tenant Publisher::tenant_of(const std::string& ns, const watch::Labels* labels) const {
  return Tenant(options_.isolation.tenant_of(ns, labels != nullptr ? *labels : watch::Labels()));
}

void Publisher::apply_namespace(const std::string& name, watch::Namespace* ns) {
  const watch::Labels* before = labels_of(name);
  const bool comes_or_goes = (before != nullptr) != (ns != nullptr);
  const bool moves = tenant_of(name, before) != tenant_of(name, ns != nullptr ? &ns->labels : nullptr);
  if (ns != nullptr) {
    objects_.namespaces[name] = std::move(ns->labels);
  } else {
    objects_.namespaces.erase(name);
  }
  if (comes_or_goes || moves) changed_namespaces_.insert(name);
  if (moves || (comes_or_goes && options_.only_reported_namespaces)) mark_namespace_for_rebuild(name);
}

void Publisher::apply_slice(const Key& key, watch::EndpointSlice* slice) {
  const uint32_t hash = JoinedObjects::index_hash(key);
  KeyedService* owner = objects_.owner_of_slice(key);
  watch::EndpointSlice previous;
  if (owner != nullptr) {
    ServiceEntry& entry = owner->second;
    const auto old = entry.inputs.slices.find(key.name);
    if (entry.updater && !entry.updater->note_removed(*old)) entry.updater.reset();
    if (slice != nullptr && slice->service == owner->first.name) previous = std::move(old->second);
    entry.inputs.slices.erase(old);
    objects_.slice_owners.erase(hash, owner);
    mark_for_patch(*owner);
  }
  if (slice == nullptr || slice->service.empty()) return;

  owner = &find_or_add_service({key.ns, slice->service});
  ServiceEntry& entry = owner->second;
  const auto added = entry.inputs.slices.emplace(key.name, std::move(*slice)).first;
  if (entry.inputs.members)
    entry.inputs.members->withdraw_dropped(previous, added->second, [&] { return entry.inputs.listed_pods(); });
  if (entry.updater && !entry.updater->note_added(*added)) entry.updater.reset();
  objects_.slice_owners.insert(hash, owner);
  mark_for_patch(*owner);
}

void Publisher::apply_pod(const Key& key, const watch::Pod* pod) {
  if (!options_.verified_pods) return;
  const bool counts = pod != nullptr && pod->holds_addresses();
  PodEntry& entry = objects_.pods[key];
  entry.addresses = {};
  if (counts)
    std::copy_n(pod->addresses.begin(), std::min(pod->addresses.size(), entry.addresses.size()),
                entry.addresses.begin());
  entry.is_on_host_network = counts && pod->is_on_host_network;
  entry.declares_dns_port = counts && pod->declares_dns_port();
  // A terminating pod may have given up its address already.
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
  const bool is_member =
      pod != nullptr && watch::is_covered(*pod, options_.pod_records) && key.name.size() <= MemberPods::max_name_size;
  if (KeyedService* owner = objects_.owner_of_member(key)) {
    ServiceEntry& entry = owner->second;
    if (entry.updater &&
        !entry.updater->note_member_removed(key.name, entry.inputs.members->hostname_of(key.name).value()))
      entry.updater.reset();
    const bool lives_on = pod != nullptr ? !is_member : std::get<watch::Gone>(change.object).still_exists;
    entry.inputs.members->erase(key.name, !lives_on, now);
    objects_.member_owners.erase(JoinedObjects::index_hash(key), owner);
    mark_for_patch(*owner);
    if (pod == nullptr || pod->subdomain != owner->first.name) schedule_recheck(owner->first, now);
  }
  if (!is_member) return;

  KeyedService& owner = find_or_add_service({key.ns, pod->subdomain});
  auto& members = owner.second.inputs.members;
  if (!members) members = std::make_unique<MemberPods>();
  members->put(key.name, *pod);
  objects_.member_owners.insert(JoinedObjects::index_hash(key), &owner);
  auto& updater = owner.second.updater;
  if (updater && !updater->note_member_added(key.name, pod->hostname)) updater.reset();
  mark_for_patch(owner);
}

void Publisher::schedule_recheck(const Key& service, WallTime now) {
  std::pair recheck(MemberPods::expiry(now), service);
  if (rechecks_.empty() || rechecks_.back() != recheck) rechecks_.push_back(std::move(recheck));
}

void Publisher::trust_pods(bool trusted) {
  objects_.are_pods_trusted = trusted;
  for (KeyedService& service : objects_.services) {
    if (service.second.inputs.members || service.second.updater) mark_for_rebuild(service);
  }
}

void Publisher::for_each_published(const std::function<void(const ServiceRecords&)>& visit) const {
  for (const auto& [key, entry] : objects_.services) {
    if (entry.published) visit(*entry.published);
  }
}

Publisher::KeyedService& Publisher::find_or_add_service(const Key& key) {
  return *objects_.services.try_emplace(key).first;
}

void Publisher::mark_for_patch(KeyedService& service) {
  if (!std::exchange(service.second.is_changed, true)) changed_services_.push_back(&service);
}

void Publisher::mark_for_rebuild(KeyedService& service) {
  service.second.updater.reset();
  mark_for_patch(service);
}

void Publisher::mark_namespace_for_rebuild(const std::string& name) {
  for (auto entry = objects_.services.lower_bound({name, ""});
       entry != objects_.services.end() && entry->first.ns == name; ++entry)
    mark_for_rebuild(*entry);
  for (auto entry = objects_.pods.lower_bound({name, ""}); entry != objects_.pods.end() && entry->first.ns == name;
       ++entry)
    changed_pods_.insert(entry->first);
}

bool Publisher::is_served(const std::string& ns) const {
  if (options_.only_reported_namespaces && !objects_.namespaces.contains(ns)) return false;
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
  for (; !rechecks_.empty() && rechecks_.front().first <= now; rechecks_.pop_front())
    mark_for_patch(find_or_add_service(rechecks_.front().second));
  RecordOptions options = options_;
  if (!objects_.are_pods_trusted) options.pod_records = watch::PodRecords::off;
  for (KeyedService* service : std::exchange(changed_services_, {})) publish_service(*service, options, now);
  for (const Key& key : std::exchange(changed_pods_, {})) publish_pod(key);
  catalog_.commit(now);
}

void Publisher::publish_provisionally(std::vector<watch::Change> objects, WallTime now, bool has_all_pods) {
  for (watch::Change& change : objects) apply(std::move(change), now);
  catalog_.set_provisional(true);
  catalog_.set_knows_pods(has_all_pods);
  publish_changes(now);

  for (const auto& [name, labels] : std::exchange(objects_.namespaces, {})) changed_namespaces_.insert(name);
  if (catalog_.tenants) catalog_.tenants->remove_all_pods();
  for (KeyedService& service : objects_.services) {
    mark_for_rebuild(service);
    service.second.inputs = {};
  }
  for (auto& [key, entry] : objects_.pods) apply_pod(key, nullptr);
  objects_.slice_owners.clear();
  objects_.member_owners.clear();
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
  if (objects_.namespaces.contains(name) && is_served(name)) {
    if (published_namespaces_.insert(name).second) catalog_.add_namespace(name);
  } else if (published_namespaces_.erase(name) > 0) {
    catalog_.remove_namespace(name);
  }
}

void Publisher::publish_service(KeyedService& service, const RecordOptions& options, WallTime now) {
  auto& [key, entry] = service;
  ServiceInputs& inputs = entry.inputs;
  entry.is_changed = false;
  if (inputs.members) {
    if (inputs.members->forget_deleted(now, [&] { return inputs.listed_pods(); })) schedule_recheck(key, now);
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
      entry.updater = std::make_unique<PartialUpdater>(inputs, *entry.published, options, objects_.reclaimer);
  }
  publish_hidden_service(key, inputs, options);
  if (catalog_.external) publish_external_service(service, before.get(), options, patch);
  if (inputs.empty()) objects_.services.erase(objects_.services.find(key));
}

void Publisher::publish_hidden_service(const Key& key, const ServiceInputs& inputs, const RecordOptions& options) {
  const bool selects_this_server = !is_served(key.ns) && inputs.lists_any_of(options.own_addresses);
  const auto publish_in = [&](Catalog& catalog, auto& slots, const auto& make_draft) {
    auto draft = selects_this_server ? make_draft(key, inputs, options) : std::nullopt;
    if (draft) return catalog.replace_hidden(slots[key], pack(std::move(draft), key, inputs));
    if (const auto old = slots.extract(key)) catalog.replace_hidden(old.mapped(), nullptr);
  };
  publish_in(catalog_, hidden_services_, draft_service);
  if (catalog_.external) publish_in(*catalog_.external, hidden_external_services_, draft_external_service);
}

void Publisher::publish_external_service(const KeyedService& service, const ServiceRecords* before,
                                         const RecordOptions& options,
                                         const std::optional<PartialUpdater::Patch>& patch) {
  const auto& [key, entry] = service;
  const ServiceInputs& inputs = entry.inputs;
  auto& slot = external_services_[key];
  // A Service without external addresses is served by its endpoints, and only while some are ready.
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
  PodEntry& entry = objects_.pods.at(key);
  for (size_t i = 0; i < entry.addresses.size(); ++i) {
    const std::optional<Address>& address = entry.addresses[i];
    catalog_.replace(entry.published[i], address && is_served(key.ns)
                                             ? std::make_shared<const PodRecord>(PodRecord{
                                                   *address, key.ns, entry.details, entry.has_known_search_path})
                                             : nullptr);
  }
  if (!entry.addresses[0]) objects_.pods.erase(key);
}

}  // namespace rollcall::zones
