#include "diagnosis/snapshot/numbered_pods.hpp"

#include "embedded/api/indexed_job.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::diagnosis {

std::optional<NumberedPods> NumberedPods::of(const Snapshot& snapshot, const Ref& ref) {
  if (!snapshot.objects.contains(ref)) return std::nullopt;
  const Field spec = snapshot.root(ref)["spec"];
  if (ref.kind == Kind::stateful_set) {
    return NumberedPods{ref, spec["serviceName"], spec["ordinals"]["start"].count(), spec["replicas"].count(1),
                        spec["reserveOrdinals"].present()};
  }
  if (!embedded::is_indexed_job(snapshot.root(ref))) return std::nullopt;
  return NumberedPods{ref, spec["template"]["spec"]["subdomain"], 0, spec["completions"].count(1)};
}

std::optional<NumberedPods> NumberedPods::named(const Snapshot& snapshot, const Key& host, std::string_view subdomain) {
  const auto ordinal = watch::Ordinal::of(host.name);
  if (!ordinal) return std::nullopt;
  const Key key{host.ns, std::string(ordinal->set)};
  const auto set = of(snapshot, {Kind::stateful_set, key});
  const auto job = of(snapshot, {Kind::job, key});
  return job && (!set || (job->service.text() == subdomain && set->service.text() != subdomain)) ? job : set;
}

}  // namespace rollcall::diagnosis
