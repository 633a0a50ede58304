#include "diagnosis/snapshot/numbered_pods.hpp"

#include "embedded/api/indexed_job.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::diagnosis {

std::optional<NumberedPods> NumberedPods::of(const Snapshot& snapshot, const Ref& workload) {
  if (!snapshot.objects.contains(workload)) return std::nullopt;
  const Field spec = snapshot.root(workload)["spec"];
  if (workload.kind == Kind::stateful_set) {
    return NumberedPods{workload, spec["serviceName"], spec["ordinals"]["start"].count(), spec["replicas"].count(1),
                        spec["reserveOrdinals"].present()};
  }
  if (!embedded::is_indexed_job(snapshot.root(workload))) return std::nullopt;
  return NumberedPods{workload, spec["template"]["spec"]["subdomain"], 0, spec["completions"].count(1)};
}

std::optional<NumberedPods> NumberedPods::named(const Snapshot& snapshot, const Key& host, std::string_view service) {
  const auto ordinal = watch::Ordinal::of(host.name);
  if (!ordinal) return std::nullopt;
  const Key key{host.ns, std::string(ordinal->set)};
  const auto set = of(snapshot, {Kind::stateful_set, key});
  const auto job = of(snapshot, {Kind::job, key});
  return job && (!set || (job->service.text() == service && set->service.text() != service)) ? job : set;
}

}  // namespace rollcall::diagnosis
