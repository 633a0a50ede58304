#include "zones/publish/publisher.hpp"

#include <utility>

namespace rollcall::zones {

using watch::Key;

Publisher::Publisher(RecordOptions options) : options_(std::move(options)), catalog_(options_.transferable) {
  if (options_.external) catalog_.external = std::make_unique<Catalog>(options_.transferable);
}

void Publisher::apply(watch::Change change, WallTime now) {
  const Key& key = change.ref.key;
  switch (change.ref.kind) {
    case watch::Kind::namespace_object:
      return apply_namespace(key.name, !change.is_deletion());
    case watch::Kind::service: {
      auto* service = std::get_if<watch::Service>(&change.object);
      edit_service(key).service = service != nullptr ? std::optional(std::move(*service)) : std::nullopt;
      return;
    }
    case watch::Kind::endpoint_slice:
      return apply_slice(key, std::get_if<watch::EndpointSlice>(&change.object));
    case watch::Kind::pod:
      apply_member(change, now);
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
  changed_namespaces_.insert(namespaces_.begin(), namespaces_.end());
  for (const auto& [key, entry] : services_) changed_services_.insert(key);
  for (const auto& [key, entry] : pods_) changed_pods_.insert(key);
}

void Publisher::apply_namespace(const std::string& name, bool exists) {
  const bool changed = exists ? namespaces_.insert(name).second : namespaces_.erase(name) > 0;
  if (!changed) return;
  changed_namespaces_.insert(name);
  if (options_.only_reported_namespaces) touch_namespace(name);
}

void Publisher::apply_slice(const Key& key, watch::EndpointSlice* slice) {
  if (const auto owner = slice_owners_.extract(key)) edit_service({key.ns, owner.mapped()}).slices.erase(key.name);
  if (slice == nullptr || slice->service.empty()) return;
  slice_owners_.emplace(key, slice->service);
  ServiceInputs& inputs = edit_service({key.ns, slice->service});
  inputs.slices.emplace(key.name, std::move(*slice));
}

void Publisher::apply_pod(const Key& key, const watch::Pod* pod) {
  if (!options_.verified_pods) return;
  const bool counts =
      pod != nullptr && !pod->addresses.empty() && !pod->has_finished() && pod->phase != watch::Pod::Phase::unknown;
  PodEntry& entry = pods_[key];
  entry.address = counts ? std::optional(pod->addresses.front()) : std::nullopt;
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
  const bool is_member = pod != nullptr && !pod->subdomain.empty() && pod->labels.find(watch::label::pod_name);
  if (const auto owner = member_owners_.extract(key)) {
    const Key service{key.ns, owner.mapped()};
    const bool lives_on = pod != nullptr ? !is_member : std::get<watch::Gone>(change.object).still_exists;
    Members& members = edit_service(service).members;
    members.erase(key.name, !lives_on, now);
    if (pod == nullptr || pod->subdomain != service.name) reminders_.emplace_back(now + Members::memory, service);
  }
  if (!is_member || !options_.pod_records) return;
  member_owners_.emplace(key, pod->subdomain);
  edit_service({key.ns, pod->subdomain}).members.put(key.name, *pod);
}

void Publisher::trust_pods(bool trusted) {
  pods_trusted_ = trusted;
  for (const auto& [key, entry] : services_) {
    if (!entry.inputs.members.empty()) changed_services_.insert(key);
  }
}

std::map<Address, std::string> Publisher::name_pods(const std::set<Address>& addresses) const {
  std::map<Address, std::set<std::string>> found;
  for (const auto& [key, pod] : pods_) {
    if (pod.address && addresses.contains(*pod.address)) found[*pod.address].insert(key.to_string());
  }
  for (const auto& [key, entry] : services_) {
    for (const auto& [name, slice] : entry.inputs.slices) {
      for (const watch::Endpoint& endpoint : slice.endpoints) {
        if (!endpoint.pod_name.empty() && addresses.contains(endpoint.address))
          found[endpoint.address].insert(watch::Key{key.ns, std::string(endpoint.pod_name)}.to_string());
      }
    }
  }
  std::map<Address, std::string> names;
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

ServiceInputs& Publisher::edit_service(const Key& key) {
  changed_services_.insert(key);
  return services_[key].inputs;
}

void Publisher::touch_namespace(const std::string& name) {
  const auto touch = [&](const auto& entries, std::set<Key>& changed) {
    for (auto entry = entries.lower_bound({name, ""}); entry != entries.end() && entry->first.ns == name; ++entry) {
      changed.insert(entry->first);
    }
  };
  touch(services_, changed_services_);
  touch(pods_, changed_pods_);
}

bool Publisher::is_served(const std::string& ns) const {
  if (options_.only_reported_namespaces && !namespaces_.contains(ns)) return false;
  return options_.namespaces.empty() || options_.namespaces.contains(ns);
}

void Publisher::publish(WallTime now) {
  publish_changes(now);
  if (catalog_.is_provisional()) catalog_.set_provisional(false);
}

void Publisher::publish_changes(WallTime now) {
  for (const std::string& name : std::exchange(changed_namespaces_, {})) publish_namespace(name);
  for (; !reminders_.empty() && reminders_.front().first <= now; reminders_.pop_front())
    edit_service(reminders_.front().second);
  RecordOptions options = options_;
  options.pod_records &= pods_trusted_;
  for (const Key& key : std::exchange(changed_services_, {})) publish_service(key, options, now);
  for (const Key& key : std::exchange(changed_pods_, {})) publish_pod(key);
  catalog_.commit(now);
}

void Publisher::publish_provisionally(std::vector<watch::Change> objects, WallTime now) {
  for (watch::Change& change : objects) apply(std::move(change), now);
  catalog_.set_provisional(true);
  publish_changes(now);

  changed_namespaces_ = std::exchange(namespaces_, {});
  for (auto& [key, entry] : services_) edit_service(key) = {};
  for (auto& [key, entry] : pods_) apply_pod(key, nullptr);
  slice_owners_.clear();
  member_owners_.clear();
}

void Publisher::for_each_input(const std::function<void(watch::Change)>& visit) const {
  using watch::Kind;
  for (const std::string& name : namespaces_) visit({{Kind::namespace_object, {"", name}}, watch::Namespace{}});
  for (const auto& [key, entry] : pods_) {
    const bool saved_as_member = pods_trusted_ && member_owners_.contains(key);
    if (entry.address && !saved_as_member) visit({{Kind::pod, key}, watch::Pod{{}, "", "", {*entry.address}}});
  }
  for (const auto& [key, entry] : services_) {
    const ServiceInputs& inputs = entry.inputs;
    const std::string& ns = key.ns;
    if (inputs.service) visit({{Kind::service, key}, *inputs.service});
    if (pods_trusted_)
      inputs.members.for_each(key.name, [&](const std::string& name, const watch::Pod& pod) {
        visit({{Kind::pod, {ns, name}}, pod});
      });
    for (const auto& [name, slice] : inputs.slices) {
      // Deleted members are not saved, so neither are the endpoints that they hide.
      watch::EndpointSlice kept{.service = slice.service, .ports = slice.ports, .version = slice.version};
      for (const watch::Endpoint& endpoint : slice.endpoints) {
        if (!pods_trusted_ || !inputs.members.was_deleted(endpoint.pod_uid)) kept.endpoints.push_back(endpoint);
      }
      visit({{Kind::endpoint_slice, {ns, name}}, std::move(kept)});
    }
  }
}

void Publisher::publish_namespace(const std::string& name) {
  if (namespaces_.contains(name) && is_served(name)) {
    if (published_namespaces_.insert(name).second) catalog_.add_namespace(name);
  } else if (published_namespaces_.erase(name) > 0) {
    catalog_.remove_namespace(name);
  }
}

void Publisher::publish_service(const Key& key, const RecordOptions& options, WallTime now) {
  ServiceEntry& entry = services_.at(key);
  entry.inputs.members.forget_deleted(now, [&](watch::UidDigest uid) { return entry.inputs.lists(uid); });
  auto draft = is_served(key.ns) ? draft_service(key, entry.inputs, options) : std::nullopt;
  catalog_.replace(entry.published, draft ? ServiceRecords::pack(std::move(*draft)) : nullptr);
  publish_hidden_service(key, entry.inputs, options);
  if (catalog_.external) publish_external_service(key, entry.inputs, options);
  if (entry.inputs.empty()) services_.erase(key);
}

void Publisher::publish_hidden_service(const Key& key, const ServiceInputs& inputs, const RecordOptions& options) {
  auto draft = !is_served(key.ns) && inputs.lists_any_of(options.own_addresses) ? draft_service(key, inputs, options)
                                                                                : std::nullopt;
  if (draft) return catalog_.replace_hidden(hidden_services_[key], ServiceRecords::pack(std::move(*draft)));
  if (const auto old = hidden_services_.extract(key)) catalog_.replace_hidden(old.mapped(), nullptr);
}

void Publisher::publish_external_service(const Key& key, const ServiceInputs& inputs, const RecordOptions& options) {
  auto draft = is_served(key.ns) ? draft_external_service(key, inputs, options) : std::nullopt;
  auto& slot = external_services_[key];
  catalog_.external->replace(slot, draft ? ServiceRecords::pack(std::move(*draft)) : nullptr);
  if (!slot) external_services_.erase(key);
}

void Publisher::publish_pod(const Key& key) {
  PodEntry& entry = pods_.at(key);
  const bool shown = entry.address && is_served(key.ns);
  catalog_.replace(entry.published, shown ? std::make_shared<const PodRecord>(PodRecord{
                                                *entry.address, key.ns, entry.details, entry.has_known_search_path})
                                          : nullptr);
  if (!entry.address) pods_.erase(key);
}

}  // namespace rollcall::zones
