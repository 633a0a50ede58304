#include "controllers/object_cache.hpp"

#include "watch/objects/from_json.hpp"

namespace rollcall::controllers {

void ObjectCache::apply(Change change) {
  const Ref& ref = change.ref;
  if (const Meta* old = meta(ref)) {
    index(ref, *old, false);
    objects_.erase(ref);
  }
  if (auto* slim = std::get_if<Pod>(&change.object)) objects_.emplace(ref, std::move(*slim));
  if (const auto* document = std::get_if<Document>(&change.object))
    objects_.emplace(ref, Unstructured{watch::meta_from_json(**document), *document});

  if (const Meta* added = meta(ref)) {
    index(ref, *added, true);
    uint64_t& version = versions_.at(static_cast<size_t>(ref.kind));
    version = std::max(version, added->version);
  }
}

void ObjectCache::index(const Ref& ref, const Meta& meta, bool present) {
  const auto file_under = [&](const std::string& uid) {
    std::set<Ref>& refs = by_owner_[uid];
    if (present) {
      refs.insert(ref);
    } else {
      refs.erase(ref);
    }
    if (refs.empty()) by_owner_.erase(uid);
  };
  for (const Owner& owner : meta.owners) file_under(owner.uid);
  if (meta.controller() == nullptr) file_under("");
}

const Pod* ObjectCache::pod(const Key& key) const {
  const auto found = objects_.find({Kind::pod, key});
  return found == objects_.end() ? nullptr : std::get_if<Pod>(&found->second);
}

const Unstructured* ObjectCache::unstructured(const Ref& ref) const {
  const auto found = objects_.find(ref);
  return found == objects_.end() ? nullptr : std::get_if<Unstructured>(&found->second);
}

const Meta* ObjectCache::meta(const Ref& ref) const {
  return ref.kind == Kind::pod ? static_cast<const Meta*>(pod(ref.key)) : unstructured(ref);
}

std::vector<Ref> ObjectCache::dependents(const std::string& ns, const std::string& owner_uid) const {
  std::vector<Ref> refs;
  for (const KindInfo& each : watch::all_kinds) {
    for (Key& key : owned(each.kind, ns, owner_uid)) refs.push_back({each.kind, std::move(key)});
  }
  return refs;
}

std::vector<Key> ObjectCache::owned(Kind kind, const std::string& ns, const std::string& owner_uid) const {
  std::vector<Key> keys;
  const auto found = by_owner_.find(owner_uid);
  if (found == by_owner_.end()) return keys;
  for (auto ref = found->second.lower_bound({kind, {ns, ""}});
       ref != found->second.end() && ref->kind == kind && ref->key.ns == ns; ++ref) {
    keys.push_back(ref->key);
  }
  return keys;
}

std::vector<Key> ObjectCache::all(Kind kind, const std::string& ns) const {
  std::vector<Key> keys;
  for (auto entry = objects_.lower_bound({kind, {ns, ""}});
       entry != objects_.end() && entry->first.kind == kind && entry->first.key.ns == ns; ++entry) {
    keys.push_back(entry->first.key);
  }
  return keys;
}

}  // namespace rollcall::controllers
