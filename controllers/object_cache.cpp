#include "controllers/object_cache.hpp"

#include "watch/objects/from_json.hpp"

namespace rollcall::controllers {

const History::Response* History::response(Call::Purpose purpose, const PodUrl& url) const {
  const auto found = std::ranges::find(responses, purpose, &Response::purpose);
  return found != responses.end() && found->url == url.text ? &*found : nullptr;
}

bool History::record(const Call& call, CallOutcome outcome, WallTime now) {
  const Response* last = response(call.purpose, call.url);
  const bool has_changed = last == nullptr || last->outcome != outcome;
  const auto passes = [](const CallOutcome& each) { return each.verdict == CallOutcome::Verdict::yes; };
  // A lagging pod may alternate between failing its probe and not answering it.
  const bool continues =
      last != nullptr && (call.purpose == Call::Purpose::settled_probe ? passes(last->outcome) == passes(outcome)
                                                                       : last->outcome.verdict == outcome.verdict);
  const WallTime since = continues ? last->since : now;
  std::erase_if(responses, [&](const Response& each) { return each.purpose == call.purpose; });
  responses.push_back({call.purpose, call.url.text, std::move(outcome), since, now});
  return has_changed;
}

void ObjectCache::apply(Change change, WallTime now) {
  const Ref& ref = change.ref;
  if (const Meta* old = meta(ref)) index(ref, *old, false);
  const auto before = objects_.extract(ref);
  if (auto* slim = std::get_if<Pod>(&change.object)) objects_.emplace(ref, Entry{std::move(*slim), {now, now}});
  if (const auto whole = watch::whole_object(change.object)) {
    Meta metadata = watch::meta_from_json(*whole);
    if (ref.kind == Kind::service && !metadata.deletion) {
      objects_.emplace(ref, Entry{ServiceView{std::move(metadata), watch::service_from_json(*whole)}, {now, now}});
    } else {
      const auto* packed = std::get_if<watch::PackedDocument>(&change.object);
      Document document = packed != nullptr ? packed->share() : std::get<Document>(change.object);
      objects_.emplace(ref, Entry{Unstructured{std::move(metadata), std::move(document)}, {now, now}});
    }
  }

  const Meta* added = meta(ref);
  if (added == nullptr) return;
  index(ref, *added, true);
  uint64_t& version = versions_.at(static_cast<size_t>(ref.kind));
  version = std::max(version, added->version);

  const auto uid_of = [](const Meta& meta) { return meta.uid; };
  History* history = before ? edit_history(ref, std::visit(uid_of, before.mapped().object)) : nullptr;
  if (history == nullptr) return;
  *history = before.mapped().history;
  if (const Pod* old = std::get_if<Pod>(&before.mapped().object)) {
    const Pod& current = *pod(ref.key);
    const bool addresses_changed = old->addresses != current.addresses;
    // A new timestamp reveals a pod that became unready and ready again during a relist.
    const bool readiness_flipped = old->ready != current.ready || old->readiness_changed != current.readiness_changed;
    if (addresses_changed) history->addresses_since = now;
    if (readiness_flipped) history->readiness_since = now;
    if (addresses_changed || readiness_flipped) history->responses.clear();
    history->was_ever_ready |= old->ready;
  }
}

History* ObjectCache::edit_history(const Ref& ref, const std::string& uid) {
  const Meta* found = meta(ref);
  return found != nullptr && found->uid == uid ? &objects_.at(ref).history : nullptr;
}

void ObjectCache::index(const Ref& ref, const Meta& meta, bool present) {
  const auto index_under = [&](const std::string& uid) {
    std::set<Ref>& refs = by_owner_[uid];
    if (present) {
      refs.insert(ref);
    } else {
      refs.erase(ref);
    }
    if (refs.empty()) by_owner_.erase(uid);
  };
  for (const Owner& owner : meta.owners) index_under(owner.uid);
  if (meta.controller() == nullptr) index_under("");
  if (ref.kind == Kind::disruption_budget && !is_drain_guard(meta)) {
    if (present) {
      plain_budgets_.insert(ref.key);
    } else {
      plain_budgets_.erase(ref.key);
    }
  }
  if (indexes_labels_) index_labels(ref, present);
}

void ObjectCache::index_labels(const Ref& ref, bool present) {
  const Key& key = ref.key;
  if (ref.kind == Kind::pod) {
    const watch::Labels& labels = pod(key)->labels;
    if (present) {
      pods_by_label_.add_object(key.ns, labels, key);
    } else {
      pods_by_label_.remove(key.ns, labels, key);
    }
  } else if (const ServiceView* view = ref.kind == Kind::service ? service(key) : nullptr) {
    const watch::Labels& selector = view->service.selector;
    if (present) {
      services_by_selector_.add_selector(key.ns, selector, key);
    } else {
      services_by_selector_.remove(key.ns, selector, key);
    }
  }
}

const Pod* ObjectCache::pod(const Key& key) const {
  const auto found = objects_.find({Kind::pod, key});
  return found == objects_.end() ? nullptr : std::get_if<Pod>(&found->second.object);
}

const ServiceView* ObjectCache::service(const Key& key) const {
  const auto found = objects_.find({Kind::service, key});
  return found == objects_.end() ? nullptr : std::get_if<ServiceView>(&found->second.object);
}

const Unstructured* ObjectCache::unstructured(const Ref& ref) const {
  const auto found = objects_.find(ref);
  return found == objects_.end() ? nullptr : std::get_if<Unstructured>(&found->second.object);
}

const Meta* ObjectCache::meta(const Ref& ref) const {
  const auto found = objects_.find(ref);
  return found == objects_.end() ? nullptr : std::visit([](const Meta& each) { return &each; }, found->second.object);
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

std::vector<Key> ObjectCache::plain_budgets(const std::string& ns) const {
  std::vector<Key> keys;
  for (auto key = plain_budgets_.lower_bound({ns, ""}); key != plain_budgets_.end() && key->ns == ns; ++key)
    keys.push_back(*key);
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
