#include "diagnosis/snapshot/unsimulated.hpp"

#include <algorithm>

#include "embedded/api/indexed_job.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::diagnosis {
namespace {

bool may_have_operator(const Field& object) {
  const std::string_view group = watch::group_of(object["apiVersion"].text());
  const bool is_built_in = group.find('.') == std::string_view::npos || group.ends_with(".k8s.io");
  // Charts commonly ship these beside a workload and under its name, and they create no pods.
  constexpr std::array passive_groups{"monitoring.coreos.com", "cert-manager.io",    "external-secrets.io",
                                      "networking.istio.io",   "route.openshift.io", "keda.sh"};
  return !is_built_in && std::ranges::count(passive_groups, group) == 0;
}

/// Lowers `first` to the position of this object, if there is one.
void note_position(const std::map<Key, size_t>& positions, const Key& key, std::optional<size_t>& first) {
  if (const auto found = positions.find(key); found != positions.end())
    first = std::min(first.value_or(found->second), found->second);
}

std::optional<Holder> other_at(const Snapshot& snapshot, std::optional<size_t> position) {
  if (!position) return std::nullopt;
  const auto& [object, origin] = snapshot.others[*position];
  return Holder{*object, &origin};
}

}  // namespace

UnsimulatedIndex::UnsimulatedIndex(const Snapshot& snapshot) {
  for (size_t i = 0; i < snapshot.others.size(); ++i) unless_malformed([&] { add(*snapshot.others[i].first, i); });
}

void UnsimulatedIndex::add(const Field& object, size_t position) {
  const Holder holder{object};
  const Key key = holder.key();
  const bool is_operated = may_have_operator(object);
  if (is_operated) operated_.emplace(key, position);

  const Field pod = holder.pod_template();
  const bool is_job = holder.is(Kind::job) && !is_operated;
  if (is_job || pod["spec"]["containers"].present()) {
    pod_labels_.emplace(position, is_job ? embedded::labels_of_job_pods(object) : pod["metadata"]["labels"].labels());
    by_pod_labels_.add_object(key.ns, pod_labels_.at(position), position);
  } else if (is_operated) {
    operated_without_template_.emplace(key, position);
  }
}

std::optional<size_t> UnsimulatedIndex::backend(const std::string& ns, const watch::Service& service) const {
  const std::set<size_t>& candidates = by_pod_labels_.objects_for(ns, service.selector);
  const auto selected =
      std::ranges::find_if(candidates, [&](size_t each) { return watch::selects(service, pod_labels_.at(each)); });
  std::optional<size_t> first = selected == candidates.end() ? std::nullopt : std::optional(*selected);
  for (const auto& [key, value] : service.selector.pairs()) {
    for (size_t size = 1; size <= value.size(); ++size)
      note_position(operated_without_template_, {ns, std::string(value.substr(0, size))}, first);
  }
  return first;
}

std::optional<size_t> UnsimulatedIndex::creator(const Key& name) const {
  std::optional<size_t> first;
  for (size_t size = 1; size <= name.name.size(); ++size) {
    if (size == name.name.size() || name.name[size] == '-')
      note_position(operated_, {name.ns, name.name.substr(0, size)}, first);
  }
  return first;
}

std::optional<Holder> unsimulated_backend(const SnapshotIndex& index, const Key& key, const watch::Service& service) {
  return other_at(index.snapshot(), index.unsimulated().backend(key.ns, service));
}

std::optional<Holder> unsimulated_creator(const SnapshotIndex& index, const Key& name) {
  return other_at(index.snapshot(), index.unsimulated().creator(name));
}

}  // namespace rollcall::diagnosis
