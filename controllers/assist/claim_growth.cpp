#include "controllers/assist/claim_growth.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/quantity.hpp"

namespace rollcall::controllers::assist {
namespace {

constexpr Duration resize_retry = 1min;
/// If the kubelet can grow a mounted file system, it does so at its next sync of the pod, within about this time.
constexpr Duration online_resize_time = 2min;

struct BoundClaim {
  Ref ref;
  const Unstructured* object;
  std::string pod;
  const Policy::ClaimSize* wanted;
  int64_t requested;
  int64_t capacity;
};

int64_t bytes_in(const Field& quantity) {
  return quantity.is_text() ? watch::parse_quantity(quantity.text()).value_or(0) : quantity.integer();
}

std::optional<BoundClaim> find_bound_claim(const StatefulSet& set, int ordinal, const Policy::ClaimSize& size,
                                           const ObjectCache& cache) {
  const Key key = set.pod_key(ordinal);
  const Pod* pod = cache.pod(key);
  if (!set.in_range(ordinal) || pod == nullptr || !pod->is_controlled_by(set.object.uid)) return std::nullopt;
  const Ref ref{Kind::claim, {key.ns, size.claim_template + "-" + key.name}};
  const Unstructured* claim = cache.unstructured(ref);
  if (claim == nullptr || claim->deletion || claim->root()["status"]["phase"].text() != "Bound") return std::nullopt;
  return BoundClaim{ref,
                    claim,
                    key.name,
                    &size,
                    bytes_in(claim->root()["spec"]["resources"]["requests"]["storage"]),
                    bytes_in(claim->root()["status"]["capacity"]["storage"])};
}

/// Checks on a PVC whose capacity is below its request. Returns whether the other PVCs must wait for it.
bool follow_resize(const BoundClaim& claim, WallTime now, Plan& plan) {
  const Field status = claim.object->root()["status"];
  const std::string& name = claim.ref.key.name;
  const std::string_view stage = status["allocatedResourceStatuses"]["storage"].text();
  std::optional<std::string_view> failure;
  if (stage.ends_with("Infeasible") || stage.ends_with("Failed")) failure = stage;
  std::optional<WallTime> left_to_node;
  for (const Field& condition : status["conditions"].items()) {
    if (condition["status"].text() != "True") continue;
    if (condition["type"].text().ends_with("ResizeError"))
      failure = condition["message"].text(condition["type"].text());
    if (condition["type"].text() == "FileSystemResizePending")
      left_to_node = condition["lastTransitionTime"].time().value_or(WallTime());
  }

  if (failure) {
    plan.events.push_back(
        {"ResizeFailed",
         fmt::format("{} did not grow, so no other PersistentVolumeClaim will be resized: {}", name, *failure), true});
    return true;
  }
  if (!left_to_node) return true;
  if (now < *left_to_node + online_resize_time) {
    plan.wake_at(*left_to_node + online_resize_time);
    return true;
  }
  plan.events.push_back(
      {"RestartNeeded",
       fmt::format("the volume of {} has grown, but not its file system; restart {} to finish", name, claim.pod),
       true});
  return false;
}

void grow(const BoundClaim& claim, const ObjectCache& cache, WallTime now, Plan& plan) {
  if (const auto& refusal = cache.history(claim.ref).refusal) {
    plan.events.push_back({"ResizeRefused",
                           fmt::format("{} cannot grow to {}, so no other PersistentVolumeClaim will be resized: {}",
                                       claim.ref.key.name, claim.wanted->quantity, refusal->message),
                           true});
    if (now < refusal->when + resize_retry) return plan.wake_at(refusal->when + resize_retry);
  }
  plan.patch(claim.ref, *claim.object,
             {{"spec", {{"resources", {{"requests", {{"storage", claim.wanted->quantity}}}}}}}}, "Grow");
  Step& step = plan.steps.back();
  step.request.uid = claim.object->uid;
  step.may_be_refused = step.regardless = true;
}

}  // namespace

/// `name` is a pod's or a PVC's. Both end in the ordinal.
void ClaimGrowth::classify_claims_of(std::string_view name, const StatefulSet& set, const Policy& policy,
                                     const ObjectCache& cache) {
  const auto ordinal = watch::Ordinal::of(name);
  for (size_t i = 0; ordinal && i < policy.claim_sizes.size(); ++i) {
    const ClaimId place{ordinal->number, i};
    growing_.erase(place);
    too_small_.erase(place);
    const auto claim = find_bound_claim(set, ordinal->number, policy.claim_sizes[i], cache);
    if (claim && claim->capacity < claim->requested) growing_.insert(place);
    if (claim && std::max(claim->requested, claim->capacity) < claim->wanted->bytes) too_small_.insert(place);
  }
}

void ClaimGrowth::plan(const StatefulSet& set, const Policy& policy, const std::set<Ref>& changed,
                       const ObjectCache& cache, WallTime now, Plan& plan) {
  const Field metadata = set.object.root()["metadata"];
  const std::tuple basis{set.object.uid, metadata["generation"].integer(),
                         metadata["annotations"]["rollcall.dev/claim-sizes"].string()};
  if (basis_ != basis) {
    basis_ = basis;
    growing_.clear();
    too_small_.clear();
    for (const Key& pod : cache.owned(Kind::pod, set.ref.key.ns, set.object.uid))
      classify_claims_of(pod.name, set, policy, cache);
  }
  for (const Ref& ref : changed) classify_claims_of(ref.key.name, set, policy, cache);

  const auto claim_at = [&](const ClaimId& place) {
    return find_bound_claim(set, place.first, policy.claim_sizes[place.second], cache).value();
  };
  bool must_wait = false;
  for (const ClaimId& place : growing_) must_wait |= follow_resize(claim_at(place), now, plan);
  if (!must_wait && !too_small_.empty()) grow(claim_at(*too_small_.begin()), cache, now, plan);
}

}  // namespace rollcall::controllers::assist
