#include "controllers/stateful_set/revisions.hpp"

#include "controllers/ownership.hpp"
#include "controllers/stateful_set/template_defaults.hpp"
#include "watch/objects/go_json.hpp"

namespace rollcall::controllers {
namespace {

/// Records which template a revision stands for, when a newer API server's defaults have made the two differ.
constexpr std::string_view template_annotation = "rollcall.dev/template-hash";

/// A StatefulSet's first revision is its current one from the start, whether or not it works. The revision has this
/// annotation until one of its pods is ready.
constexpr std::string_view unproven_annotation = "rollcall.dev/unproven";

Json data_for(const StatefulSet& set) {
  Json pod_template = watch::through_doubles(set.spec["template"].json());
  pod_template["$patch"] = "replace";
  return {{"spec", {{"template", std::move(pod_template)}}}};
}

/// Up to Kubernetes 1.33 every template, a volume's too, has `"creationTimestamp": null`.
Json without_nulls(Json value) {
  if (!value.is_structured()) return value;
  if (const auto found = value.find("creationTimestamp"); found != value.end() && found->is_null()) value.erase(found);
  for (Json& child : value) child = without_nulls(std::move(child));
  return value;
}

std::string fingerprint(const Json& data) {
  return watch::name_hash(watch::to_go_json(without_nulls(data)));
}

}  // namespace

Revisions::Revisions(const StatefulSet& set, const std::vector<Key>& owned, const ObjectCache& cache, Plan& plan)
    : set_(set), collision_count_(set.status["collisionCount"].count()) {
  for (const Key& key : owned) {
    const Unstructured* object = cache.unstructured({Kind::controller_revision, key});
    entries_.push_back({key, object, object->root()["revision"].integer()});
  }
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.number, a.object->created, a.key) < std::tie(b.number, b.object->created, b.key);
  });

  const Json data = data_for(set);
  const Entry* existing = find_for_template(data);
  if (existing != nullptr) {
    reuse(*existing, data, plan);
  } else {
    create(data, cache, plan);
  }
  const Entry* current = find(set.status["currentRevision"].text());
  const bool is_usable = current != nullptr && current->data().contains(Json::json_pointer("/spec/template/spec"));
  if (current != nullptr && !is_usable) {
    plan.events.push_back(
        {"InvalidRevision",
         "ControllerRevision " + current->key.name + " holds no pod template, so the newest is used instead", true});
  }
  current_ = is_usable ? current->key.name : update_;
}

const Json& Revisions::Entry::data() const {
  static const Json none;
  return object->document->contains("data") ? object->document->at("data") : none;
}

const Revisions::Entry* Revisions::find(std::string_view name) const {
  const auto found =
      std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry.key.name == name; });
  return found == entries_.end() ? nullptr : &*found;
}

const Revisions::Entry* Revisions::find_for_template(const Json& data) const {
  const auto newest = [&](const auto& matches) -> const Entry* {
    const auto found = std::find_if(entries_.rbegin(), entries_.rend(), matches);
    return found == entries_.rend() ? nullptr : &*found;
  };
  if (const Entry* equal = newest([&](const Entry& entry) { return entry.data() == data; })) return equal;

  const Json plain = without_nulls(data);
  const std::string wanted = fingerprint(data);
  const Entry* equivalent = newest([&](const Entry& entry) {
    return differs_only_by_defaults(without_nulls(entry.data()), plain) ||
           entry.object->root()["metadata"]["annotations"][template_annotation].text() == wanted;
  });
  if (equivalent != nullptr) return equivalent;

  // The spec has not changed since the last controller chose a revision for it, so any difference is a default that
  // we do not know yet.
  const bool unchanged =
      set_.status["observedGeneration"].count() == set_.object.root()["metadata"]["generation"].count(1);
  return unchanged ? find(set_.status["updateRevision"].text()) : nullptr;
}

void Revisions::reuse(const Entry& entry, const Json& data, Plan& plan) {
  update_ = entry.key.name;
  Json changes;
  if (&entry != &entries_.back()) changes["revision"] = entries_.back().number + 1;  // A rollback.
  const std::string_view noted = entry.object->root()["metadata"]["annotations"][template_annotation].text();
  if (entry.data() != data && without_nulls(entry.data()) != without_nulls(data) && noted != fingerprint(data)) {
    changes["metadata"]["annotations"][template_annotation] = fingerprint(data);
  }
  if (!changes.is_null()) plan.patch({Kind::controller_revision, entry.key}, *entry.object, std::move(changes));
}

void Revisions::create(const Json& data, const ObjectCache& cache, Plan& plan) {
  const std::string bytes = watch::to_go_json(data);
  std::string hash;
  for (;; ++collision_count_) {
    hash = watch::name_hash(bytes + std::to_string(collision_count_));
    update_ = set_.ref.key.name.substr(0, 223) + "-" + hash;
    const Unstructured* taken = cache.unstructured({Kind::controller_revision, {set_.ref.key.ns, update_}});
    if (taken == nullptr) break;
    // An earlier StatefulSet of this name left the revision behind. Once it has been garbage collected, a later pass
    // recreates it.
    if (taken->root()["data"].equals(data)) return;
  }

  Json metadata{{"name", update_},
                {"namespace", set_.ref.key.ns},
                {"ownerReferences", to_json({controller_reference(set_.ref, set_.object)})}};
  if (const Field labels = set_.spec["template"]["metadata"]["labels"]; labels.present())
    metadata["labels"] = labels.json();
  if (const Field notes = set_.object.root()["metadata"]["annotations"]; notes.present())
    metadata["annotations"] = notes.json();
  if (entries_.empty() && set_.status["replicas"].count() == 0) metadata["annotations"][unproven_annotation] = "true";
  metadata["labels"]["controller.kubernetes.io/hash"] = hash;
  plan.create(
      Kind::controller_revision,
      {{"metadata", metadata}, {"data", data}, {"revision", entries_.empty() ? 1 : entries_.back().number + 1}});
}

Json Revisions::template_of(const std::string& revision) const {
  return revision == update_ ? set_.spec["template"].json() : Field(find(revision)->data())["spec"]["template"].json();
}

bool Revisions::has_never_worked(std::string_view revision) const {
  const Entry* entry = find(revision);
  return entry != nullptr && entry->object->root()["metadata"]["annotations"][unproven_annotation].present();
}

void Revisions::note_working(std::string_view revision, Plan& plan) const {
  if (!has_never_worked(revision)) return;
  const Entry& entry = *find(revision);
  plan.patch({Kind::controller_revision, entry.key}, *entry.object,
             {{"metadata", {{"annotations", {{unproven_annotation, nullptr}}}}}});
}

void Revisions::prune(std::set<std::string_view> in_use, Plan& plan) const {
  in_use.insert({current_, update_});
  if (set_.history_limit < 0) return;
  int kept = 0;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (!in_use.contains(entry->key.name) && ++kept > set_.history_limit)
      plan.remove({Kind::controller_revision, entry->key}, *entry->object);
  }
}

}  // namespace rollcall::controllers
