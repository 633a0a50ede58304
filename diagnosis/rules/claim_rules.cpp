// StatefulSet pods that would be given the same PersistentVolumeClaim, volume or name.
#include <algorithm>

#include <fmt/format.h>

#include "diagnosis/rules.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

using enum Finding::Severity;

struct OrdinalRange {
  explicit OrdinalRange(const Field& spec)
      : start(spec["ordinals"]["start"].count()), end(start + spec["replicas"].count(1)) {}

  int64_t start;
  int64_t end;
};

/// The key is the namespace and `TEMPLATE-STATEFULSET`, which is a PersistentVolumeClaim's name without its ordinal.
using ClaimOwners = std::map<Key, std::vector<Ref>>;

Finding collision(const Snapshot& snapshot, const Ref& set, const Ref& other, const std::string& stem) {
  if (set == other) {
    return {warning, "claims-collide",
            "two of its volumeClaimTemplates have the same name, so only one of them is used", "rename or remove one"};
  }
  const OrdinalRange ours(snapshot.root(set)["spec"]);
  const OrdinalRange theirs(snapshot.root(other)["spec"]);
  const int64_t first = std::max(ours.start, theirs.start);
  const bool is_now = first < std::min(ours.end, theirs.end);
  return {is_now ? error : warning, "claims-collide",
          fmt::format("{}it and {} both use the PersistentVolumeClaim {}-{}, so two pods get the same data",
                      is_now ? "" : "if scaled, ", other.to_string(), stem, first),
          "rename the StatefulSet that has no data yet, or its volumeClaimTemplate; a PersistentVolumeClaim is named "
          "TEMPLATE-STATEFULSET-ORDINAL"};
}

void check_claim_templates(const Snapshot& snapshot, const Ref& set, ClaimOwners& owners, Findings& findings) {
  const Field spec = snapshot.root(set)["spec"];
  for (const Field& claim : spec["volumeClaimTemplates"].items()) {
    const Field name = claim["metadata"]["name"];
    const std::string stem = name.string() + "-" + set.key.name;
    std::vector<Ref>& earlier = owners[{set.key.ns, stem}];
    for (const Ref& other : earlier)
      findings.push_back(about(snapshot, set, name.path(), collision(snapshot, set, other, stem)));
    if (earlier.empty() || earlier.back() != set) earlier.push_back(set);
    if (const Field volume = claim["spec"]["volumeName"]; !volume.text().empty() && spec["replicas"].count(1) > 1) {
      findings.push_back(
          about(snapshot, set, volume.path(),
                {error, "claims-collide",
                 fmt::format("every pod's PersistentVolumeClaim asks for the volume {}, and only one can be bound",
                             volume.text()),
                 "remove volumeName, and give each volume a claimRef"}));
    }
  }
}

void check_shared_claims(const Snapshot& snapshot, const Ref& set, Findings& findings) {
  const Field spec = snapshot.root(set)["spec"];
  if (spec["replicas"].count(1) < 2) return;
  for (const Field& volume : spec["template"]["spec"]["volumes"].items()) {
    const Field name = volume["persistentVolumeClaim"]["claimName"];
    const watch::PackedDocument* claim = snapshot.find({Kind::claim, {set.key.ns, name.string()}});
    const auto replaces_it = [&](const Field& each) {
      return each["metadata"]["name"].text() == volume["name"].text();
    };
    if (claim == nullptr || std::ranges::any_of(spec["volumeClaimTemplates"].items(), replaces_it)) continue;
    const std::vector<Field> modes = Field(*claim)["spec"]["accessModes"].items();
    if (modes.size() != 1 || !modes[0].text().starts_with("ReadWriteOnce")) continue;
    const bool is_for_one_pod = modes[0].text() == "ReadWriteOncePod";
    findings.push_back(about(snapshot, set, name.path(),
                             {is_for_one_pod ? error : warning, "claims-collide",
                              fmt::format("all its pods mount the PersistentVolumeClaim {}, which only one {} can use",
                                          name.text(), is_for_one_pod ? "pod" : "node"),
                              "use volumeClaimTemplates to give each pod its own"}));
  }
}

/// A StatefulSet adopts an existing Pod with the right name only if its selector matches that Pod.
void check_pod_name(const SnapshotIndex& index, const Ref& pod, Findings& findings) {
  const Snapshot& snapshot = index.snapshot();
  const auto ordinal = watch::Ordinal::of(pod.key.name);
  if (!ordinal) return;
  const Ref set{Kind::stateful_set, {pod.key.ns, std::string(ordinal->set)}};
  if (snapshot.find(set) == nullptr) return;
  const Field spec = snapshot.root(set)["spec"];
  const OrdinalRange range(spec);
  if (ordinal->number < range.start || ordinal->number >= range.end || spec["reserveOrdinals"].present() ||
      spec["selector"].selector().matches(index.labels_of(pod)))
    return;
  findings.push_back(
      about(snapshot, pod, "metadata.name",
            {error, "name-taken",
             fmt::format("{} needs this name for one of its pods, and cannot adopt this Pod", set.to_string()),
             "rename or delete this Pod"}));
}

}  // namespace

Findings check_collisions(const SnapshotIndex& index) {
  Findings findings;
  ClaimOwners owners;
  for (const Ref& ref : index.workloads()) {
    unless_malformed([&] {
      if (ref.kind == Kind::pod) check_pod_name(index, ref, findings);
      if (ref.kind != Kind::stateful_set) return;
      check_claim_templates(index.snapshot(), ref, owners, findings);
      check_shared_claims(index.snapshot(), ref, findings);
    });
  }
  return findings;
}

}  // namespace rollcall::diagnosis
