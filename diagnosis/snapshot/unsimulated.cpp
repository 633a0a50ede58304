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

template <typename Test>
std::optional<Holder> find_unsimulated(const Snapshot& snapshot, const std::string& ns, const Test& test) {
  for (const auto& [object, origin] : snapshot.others) {
    const Holder holder{Field(*object), &origin};
    bool is_found = false;
    unless_malformed([&] { is_found = holder.key().ns == ns && test(holder); });
    if (is_found) return holder;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Holder> unsimulated_backend(const Snapshot& snapshot, const Key& key, const watch::Service& service) {
  return find_unsimulated(snapshot, key.ns, [&](const Holder& holder) {
    const Field pod = holder.pod_template();
    if (holder.is(Kind::job) && !may_have_operator(holder.root))
      return watch::selects(service, embedded::labels_of_job_pods(holder.root));
    if (pod["spec"]["containers"].present()) return watch::selects(service, pod["metadata"]["labels"].labels());
    const std::string name = holder.key().name;
    const auto is_named = [&](const watch::Labels::Pair& label) { return label.second.starts_with(name); };
    return may_have_operator(holder.root) && !name.empty() && std::ranges::any_of(service.selector.pairs(), is_named);
  });
}

std::optional<Holder> unsimulated_creator(const Snapshot& snapshot, const Key& name) {
  return find_unsimulated(snapshot, name.ns, [&](const Holder& holder) {
    return may_have_operator(holder.root) && (name.name + "-").starts_with(holder.key().name + "-");
  });
}

}  // namespace rollcall::diagnosis
