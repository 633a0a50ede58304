#include "controllers/ownership.hpp"
#include "embedded/controllers/controllers.hpp"

// This garbage collector is only valid in the embedded cluster, where all watches advance together. Against an API
// server, it would have to confirm that an owner is really gone.
namespace rollcall::embedded {
namespace {

constexpr std::array collected_kinds{Kind::service,      Kind::endpoint_slice,      Kind::pod,
                                     Kind::stateful_set, Kind::controller_revision, Kind::claim,
                                     Kind::replica_set,  Kind::deployment,          Kind::job};

std::optional<Ref> ref_of(const Owner& owner, const std::string& ns) {
  for (const Kind kind : collected_kinds) {
    if (owner.is(kind)) return Ref{kind, {ns, owner.name}};
  }
  return std::nullopt;
}

/// The finalizer that is delaying an object's deletion, or "".
std::string_view finalizer_of(const Ref& ref, const ObjectCache& cache) {
  const Unstructured* object = cache.unstructured(ref);
  if (object == nullptr || !object->deletion) return {};
  const auto finalizers = object->root()["metadata"]["finalizers"].items();
  return finalizers.empty() ? "" : finalizers.front().text();
}

std::vector<Owner> owners_except(const Meta& meta, const std::string& uid) {
  std::vector<Owner> owners = meta.owners;
  std::erase_if(owners, [&](const Owner& owner) { return owner.uid == uid; });
  return owners;
}

Plan finish_deletion(const Ref& ref, const Meta& meta, const ObjectCache& cache) {
  Plan plan;
  const std::string_view finalizer = finalizer_of(ref, cache);
  if (finalizer.empty()) return plan;
  for (const Ref& each : cache.dependents(ref.key.ns, meta.uid)) {
    const Meta& dependent = *cache.meta(each);
    const auto blocks = [&](const Owner& owner) { return owner.uid == meta.uid && owner.blocks_deletion; };
    if (finalizer == watch::orphan_finalizer) {
      set_owners(plan, each, dependent, owners_except(dependent, meta.uid));
    } else if (std::any_of(dependent.owners.begin(), dependent.owners.end(), blocks)) {
      return plan;
    }
  }
  // The finalizer is removed only in a pass that finds nothing to orphan, since a controller may just have created more
  // dependents.
  if (plan.steps.empty()) plan.patch(ref, meta, {{"metadata", {{"finalizers", nullptr}}}});
  return plan;
}

Plan reconcile_dependent(const Ref& ref, const ObjectCache& cache, WallTime /*now*/) {
  const Meta& meta = *cache.meta(ref);
  if (meta.deletion) return finish_deletion(ref, meta, cache);

  std::vector<Owner> remaining;
  bool awaited = false;
  for (const Owner& owner : meta.owners) {
    const auto owner_ref = ref_of(owner, ref.key.ns);
    const Meta* found = owner_ref ? cache.meta(*owner_ref) : nullptr;
    if (owner_ref && (found == nullptr || found->uid != owner.uid)) continue;
    if (owner_ref && finalizer_of(*owner_ref, cache) == watch::foreground_finalizer) {
      awaited = true;
    } else {
      remaining.push_back(owner);  // An owner of an unknown kind is assumed to exist.
    }
  }

  Plan plan;
  if (remaining.size() == meta.owners.size()) return plan;
  if (remaining.empty()) {
    plan.remove(ref, meta, {}, awaited ? Cascade::foreground : Cascade::background);
  } else {
    set_owners(plan, ref, meta, remaining);
  }
  return plan;
}

}  // namespace

std::vector<Controller> garbage_collectors() {
  std::vector<Controller> collectors;
  for (const Kind kind : collected_kinds) {
    const auto affected_by = [kind](const Ref& ref, const Meta& meta, const ObjectCache& cache) {
      std::vector<Key> keys = cache.owned(kind, ref.key.ns, meta.uid);
      for (const Owner& owner : meta.owners) {
        if (const auto owner_ref = ref_of(owner, ref.key.ns); owner_ref && owner_ref->kind == kind)
          keys.push_back(owner_ref->key);
      }
      return keys;
    };
    collectors.push_back({"garbage-collector",
                          kind,
                          {collected_kinds.begin(), collected_kinds.end()},
                          reconcile_dependent,
                          affected_by,
                          /*follows_only_ownership=*/true});
  }
  return collectors;
}

}  // namespace rollcall::embedded
