#include "controllers/ownership.hpp"

namespace rollcall::controllers {

Owner controller_reference(const Ref& ref, const Meta& meta) {
  return {
      std::string(info(ref.kind).api_version), std::string(info(ref.kind).name), ref.key.name, meta.uid, true, true};
}

Json to_json(const std::vector<Owner>& owners) {
  Json list;  // Null if there are none, which in a patch removes the field.
  for (const Owner& owner : owners) {
    Json entry{{"apiVersion", owner.api_version}, {"kind", owner.kind}, {"name", owner.name}, {"uid", owner.uid}};
    if (owner.is_controller) entry["controller"] = true;
    if (owner.blocks_deletion) entry["blockOwnerDeletion"] = true;
    list.push_back(std::move(entry));
  }
  return list;
}

void set_owners(Plan& plan, const Ref& ref, const Meta& meta, const std::vector<Owner>& owners) {
  plan.patch(ref, meta, {{"metadata", {{"ownerReferences", to_json(owners)}}}});
}

std::vector<Key> adopt_and_release(const ObjectCache& cache, const Ref& owner, Kind kind,
                                   const std::function<bool(const Key&, const Meta&)>& belongs, Plan& plan) {
  return adopt_and_release(cache, owner, kind, cache.owned(kind, owner.key.ns, cache.meta(owner)->uid), belongs, plan);
}

std::vector<Key> adopt_and_release(const ObjectCache& cache, const Ref& owner, Kind kind, std::vector<Key> owned,
                                   const std::function<bool(const Key&, const Meta&)>& belongs, Plan& plan) {
  const Meta& owner_meta = *cache.meta(owner);
  const auto others_of = [&](const Meta& meta) {
    std::vector<Owner> owners = meta.owners;
    std::erase_if(owners, [&](const Owner& each) { return each.uid == owner_meta.uid; });
    return owners;
  };

  std::vector<Key> claimed;
  for (Key& key : owned) {
    const Meta& meta = *cache.meta({kind, key});
    if (!meta.is_controlled_by(owner_meta.uid)) continue;
    if (belongs(key, meta)) {
      claimed.push_back(std::move(key));
    } else if (!owner_meta.deletion) {
      set_owners(plan, {kind, key}, meta, others_of(meta));
    }
  }

  bool confirmed = false;
  for (const Key& key : owner_meta.deletion ? std::vector<Key>() : cache.owned(kind, owner.key.ns, "")) {
    const Meta& meta = *cache.meta({kind, key});
    if (meta.deletion || !belongs(key, meta)) continue;
    // The cache may lag, so check the owner first. Adopting for an owner that is being deleted would hand its orphans
    // to the garbage collector.
    if (!std::exchange(confirmed, true))
      plan.steps.push_back({{ApiRequest::Verb::get, owner, nullptr, owner_meta.uid}});
    std::vector<Owner> owners = others_of(meta);
    owners.push_back(controller_reference(owner, owner_meta));
    set_owners(plan, {kind, key}, meta, owners);
  }
  return claimed;
}

std::vector<Key> possible_owners(const ObjectCache& cache, Kind owner_kind, const Ref& child, const Meta& meta) {
  if (const Owner* controller = meta.controller()) {
    if (!controller->is(owner_kind)) return {};
    return {{child.key.ns, controller->name}};
  }
  std::vector<Key> keys = cache.all(owner_kind, child.key.ns);
  std::erase_if(keys, [&](const Key& key) {
    return !cache.unstructured({owner_kind, key})->root()["spec"]["selector"].selector().matches(meta.labels);
  });
  return keys;
}

}  // namespace rollcall::controllers
