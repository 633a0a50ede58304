#include "controllers/stateful_set/claims.hpp"

#include "controllers/ownership.hpp"

namespace rollcall::controllers {
namespace {

bool refers_to(const Owner& owner, const Ref& ref) {
  return owner.is(ref.kind) && owner.name == ref.key.name;
}

}  // namespace

Claims::Claims(const StatefulSet& set, int ordinal, const ObjectCache& cache)
    : set_(set), ordinal_(ordinal), pod_{Kind::pod, set.pod_key(ordinal)} {
  for (const Field& each : set.spec["volumeClaimTemplates"].items()) {
    const Ref ref{Kind::claim, {pod_.key.ns, each["metadata"]["name"].string() + "-" + pod_.key.name}};
    claims_.push_back({each, ref, cache.unstructured(ref)});
  }
}

bool Claims::block_new_pod() const {
  return std::any_of(claims_.begin(), claims_.end(), [&](const Claim& claim) {
    if (claim.object == nullptr) return false;
    const auto& owners = claim.object->owners;
    const bool earlier_pods =
        std::any_of(owners.begin(), owners.end(), [&](const Owner& owner) { return refers_to(owner, pod_); });
    return claim.object->deletion || (earlier_pods && set_.delete_claims_when_scaled);
  });
}

void Claims::create_missing(Plan& plan) const {
  for (const Claim& claim : claims_) {
    if (claim.object != nullptr) continue;
    Json metadata = claim.claim_template["metadata"].json();
    metadata["name"] = claim.ref.key.name;
    metadata["namespace"] = claim.ref.key.ns;
    for (const auto& [key, value] : set_.spec["selector"]["matchLabels"].members())
      metadata["labels"][key] = value.text();
    // The template's own owners stay. If one of them is a controller, assign_owners() reports the conflict.
    const auto owners = claim.claim_template["metadata"]["ownerReferences"].items();
    const bool has_other_controller =
        std::any_of(owners.begin(), owners.end(), [](const Field& owner) { return owner["controller"].flag(); });
    if (set_.delete_claims_with_set && !has_other_controller)
      metadata["ownerReferences"].push_back(to_json({controller_reference(set_.ref, set_.object)}).front());
    plan.create(Kind::claim, {{"metadata", metadata}, {"spec", claim.claim_template["spec"].json()}}, "Create");
  }
}

void Claims::assign_owners(const Pod& pod, Plan& plan) const {
  std::optional<Owner> wanted;
  if (set_.delete_claims_with_set) wanted = controller_reference(set_.ref, set_.object);
  if (set_.delete_claims_when_scaled && !set_.in_range(ordinal_)) wanted = controller_reference(pod_, pod);

  for (const Claim& claim : claims_) {
    if (claim.object == nullptr) continue;
    std::vector<Owner> owners = claim.object->owners;
    const size_t ours =
        std::erase_if(owners, [&](const Owner& owner) { return owner.uid == set_.object.uid || owner.uid == pod.uid; });
    // An owner with the right name and another UID is an earlier StatefulSet or pod. Such a PVC is left to the garbage
    // collector.
    if (std::any_of(owners.begin(), owners.end(),
                    [&](const Owner& owner) { return refers_to(owner, set_.ref) || refers_to(owner, pod_); }))
      continue;

    const bool has_other_controller =
        std::any_of(owners.begin(), owners.end(), [](const Owner& owner) { return owner.is_controller; });
    if (wanted && has_other_controller) {
      plan.events.push_back({"ConflictingController",
                             "PersistentVolumeClaim " + claim.ref.key.name +
                                 " has another controller, so the retention policy is not applied to it",
                             true});
    }
    const bool owned = wanted && !has_other_controller;
    if (ours == (owned ? 1 : 0) && (!owned || claim.object->is_controlled_by(wanted->uid))) continue;
    if (owned) owners.push_back(*wanted);
    set_owners(plan, claim.ref, *claim.object, owners);
  }
}

void Claims::mount_in(Json& pod_spec) const {
  if (claims_.empty()) return;
  Json volumes;
  std::set<std::string_view> taken;
  for (const Claim& claim : claims_) {
    const std::string_view name = *taken.insert(claim.claim_template["metadata"]["name"].text()).first;
    volumes.push_back({{"name", name}, {"persistentVolumeClaim", {{"claimName", claim.ref.key.name}}}});
  }
  for (const Field& volume : Field(pod_spec)["volumes"].items()) {
    if (!taken.contains(volume["name"].text())) volumes.push_back(volume.json());
  }
  pod_spec["volumes"] = std::move(volumes);
}

}  // namespace rollcall::controllers
