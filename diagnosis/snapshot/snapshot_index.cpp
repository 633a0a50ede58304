#include "diagnosis/snapshot/snapshot_index.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "diagnosis/rules.hpp"
#include "diagnosis/snapshot/numbered_pods.hpp"
#include "embedded/api/indexed_job.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

std::vector<std::string> label_keys(const watch::Labels& labels) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : labels.pairs()) keys.emplace_back(key);
  return keys;
}

template <typename Keep>
watch::Labels labels_where(const watch::Labels& labels, const Keep& keep) {
  watch::Labels kept;
  for (const auto& [key, value] : labels.pairs()) {
    if (keep(key)) kept.add(key, value);
  }
  return kept;
}

}  // namespace

bool is_member_label(std::string_view key) {
  return key == watch::label::pod_name || key == watch::label::pod_index || key == watch::label::job_index;
}

bool selects_pods_of(const watch::Service& service, watch::Labels labels, Kind kind) {
  for (const auto& [key, value] : service.selector.pairs()) {
    const Kind setter = key == watch::label::job_index ? Kind::job : Kind::stateful_set;
    if (kind == setter && is_member_label(key) && !labels.find(key)) labels.add(key, value);
  }
  return watch::selects(service, labels);
}

bool may_select_at_run_time(const watch::Service& service, const watch::Labels& labels) {
  const std::vector<std::string> keys = label_keys(labels);
  bool has_match = false;
  for (const auto& [key, value] : service.selector.pairs()) {
    const auto own = labels.find(key);
    if (own ? own != value : !nearest(key, keys).empty()) return false;
    has_match |= own.has_value();
  }
  return has_match;
}

SnapshotIndex::SnapshotIndex(const Snapshot& snapshot, const std::string& ns)
    : snapshot_(snapshot), unsimulated_(snapshot) {
  for (const Ref& ref : snapshot.all(Kind::service)) {
    services_in_[ref.key.ns].insert(ref.key.name);
    namespaces_of_[ref.key.name].insert(ref.key.ns);
  }
  for (const Kind kind : {Kind::stateful_set, Kind::deployment, Kind::replica_set, Kind::job, Kind::pod,
                          Kind::endpoint_slice, Kind::network_policy}) {
    for (const Ref& ref : snapshot.all(kind, ns)) unless_malformed([&] { add(ref); });
  }
  for (const auto& other : snapshot.others) unless_malformed([&] { add_other(Field(*other.first)); });
}

void SnapshotIndex::add(const Ref& ref) {
  if (ref.kind == Kind::endpoint_slice) {
    with_endpoints_.insert(
        {ref.key.ns, snapshot_.root(ref)["metadata"]["labels"][watch::label::service_name].string()});
  } else if (ref.kind == Kind::network_policy) {
    const watch::Labels required = snapshot_.root(ref)["spec"]["podSelector"].selector().required_labels();
    policies_.add_selector(ref.key.ns, required, ref);
    if (required.empty()) broad_policies_[ref.key.ns].push_back(ref);
  } else {
    add_workload(ref);
  }
}

void SnapshotIndex::add_workload(const Ref& ref) {
  if (ref.kind == Kind::pod) with_pods_.insert(ref.key.ns);
  const bool may_be_made = ref.kind == Kind::pod || ref.kind == Kind::replica_set;
  if (may_be_made && watch::controller_from_json(snapshot_.root(ref))) return;
  const auto numbered = NumberedPods::of(snapshot_, ref);
  if (ref.kind == Kind::job && !numbered) return;
  workloads_.push_back(ref);
  const watch::Labels& labels = labels_.emplace(ref, labels_of(ref)).first->second;
  by_labels_.add_object(ref.key.ns, labels, ref);
  if (ref.kind == Kind::pod) return;
  with_templates_.insert(ref.key.ns);
  const std::vector<std::string> keys = label_keys(labels);
  for (const std::string& key : keys) key_lists_[{ref.key.ns, key}].insert(keys);
  if (numbered) governed_[{ref.key.ns, numbered->service.string()}].insert(ref.key.name);
}

void SnapshotIndex::add_other(const Field& object) {
  const std::string_view kind = object["kind"].text();
  if (kind == "Endpoints") with_endpoints_.insert(watch::key_from_json(object));
  if (kind != "HorizontalPodAutoscaler" && kind != "ScaledObject") return;
  const Field target = object["spec"]["scaleTargetRef"];
  const Key key{object["metadata"]["namespace"].string(), target["name"].string()};
  autoscaled_.insert(target["kind"].string("Deployment") + " " + key.to_string());
}

watch::Labels SnapshotIndex::labels_of(const Ref& workload) const {
  const auto known = labels_.find(workload);
  if (known != labels_.end()) return known->second;
  return workload.kind == Kind::job ? embedded::labels_of_job_pods(snapshot_.root(workload))
                                    : template_of(snapshot_, workload)["metadata"]["labels"].labels();
}

std::vector<Ref> SnapshotIndex::selected_by(const std::string& ns, const watch::Service& service) const {
  if (service.selector.empty()) return {};
  const watch::Labels in_template = labels_where(service.selector, std::not_fn(is_member_label));
  std::vector<Ref> selected;
  const auto consider = [&](const Ref& ref) {
    if (labels_.contains(ref) && selects_pods_of(service, labels_.at(ref), ref.kind)) selected.push_back(ref);
  };
  if (const auto pod = service.selector.find(watch::label::pod_name)) {
    if (const auto ordinal = watch::Ordinal::of(*pod)) consider({Kind::stateful_set, {ns, std::string(ordinal->set)}});
    consider({Kind::pod, {ns, std::string(*pod)}});
  } else {
    std::ranges::for_each(by_labels_.objects_for(ns, in_template), consider);
  }
  return selected;
}

std::vector<Ref> SnapshotIndex::selected_by(const std::string& ns, const watch::Selector& selector) const {
  std::vector<Ref> selected;
  std::ranges::copy_if(by_labels_.objects_for(ns, selector.required_labels()), std::back_inserter(selected),
                       [&](const Ref& ref) { return selector.matches(labels_.at(ref)); });
  return selected;
}

bool SnapshotIndex::may_select_any_at_run_time(const std::string& ns, const watch::Service& service) const {
  const auto fits = [&](const std::vector<std::string>& keys) {
    const auto is_in_template = [&](std::string_view key) { return std::ranges::count(keys, key) > 0; };
    const auto is_misspelt = [&](const watch::Labels::Pair& pair) {
      return !is_in_template(pair.first) && !nearest(pair.first, keys).empty();
    };
    return std::ranges::none_of(service.selector.pairs(), is_misspelt) &&
           std::ranges::any_of(by_labels_.objects_for(ns, labels_where(service.selector, is_in_template)),
                               [&](const Ref& ref) { return may_select_at_run_time(service, labels_.at(ref)); });
  };
  return std::ranges::any_of(label_keys(service.selector), [&](const std::string& key) {
    const auto lists = key_lists_.find({ns, key});
    return lists != key_lists_.end() && std::ranges::any_of(lists->second, fits);
  });
}

bool SnapshotIndex::has_only_templates(const std::string& ns) const {
  return with_templates_.contains(ns) && !with_pods_.contains(ns);
}

std::optional<int> SnapshotIndex::size_of(const Ref& workload) const {
  if (autoscaled_.contains(workload.to_string())) return std::nullopt;
  const Field spec = snapshot_.root(workload)["spec"];
  return workload.kind == Kind::job ? embedded::ranks_at_once(spec) : spec["replicas"].count(1);
}

const Dictionary& SnapshotIndex::namespaces_of(const std::string& service) const {
  return namespaces_of_.contains(service) ? namespaces_of_.at(service) : none_;
}

std::string SnapshotIndex::nearest_service(const Key& service) const {
  return has_services(service.ns) ? nearest_in(services_in_.at(service.ns), service.name) : "";
}

const Dictionary& SnapshotIndex::governed_by(const Key& service) const {
  return governed_.contains(service) ? governed_.at(service) : none_;
}

std::vector<Ref> SnapshotIndex::policies_for(const std::string& ns, const watch::Labels& labels) const {
  std::vector<Ref> found = policies_.selectors_for(ns, labels);
  if (broad_policies_.contains(ns)) std::ranges::copy(broad_policies_.at(ns), std::back_inserter(found));
  std::ranges::sort(found);
  return found;
}

}  // namespace rollcall::diagnosis
