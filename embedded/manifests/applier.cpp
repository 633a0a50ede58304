#include "embedded/manifests/applier.hpp"

#include <nlohmann/json.hpp>

#include "embedded/api/workload_rules.hpp"

namespace rollcall::embedded {
namespace {

bool is_dump(const Field& object) {
  return !object["metadata"]["uid"].text().empty();
}

/// The merge patch (RFC 7386) that turns `before` into `after`.
Json difference(const Json& before, const Json& after) {
  if (!before.is_object() || !after.is_object()) return after;
  Json patch = Json::object();
  for (const auto& field : before.items()) {
    if (!after.contains(field.key())) patch[field.key()] = nullptr;
  }
  for (const auto& field : after.items()) {
    const auto old = before.find(field.key());
    if (old == before.end()) {
      patch[field.key()] = field.value();
    } else if (*old != field.value()) {
      patch[field.key()] = difference(*old, field.value());
    }
  }
  return patch;
}

Json edit_between(const Json& before, const Json& after) {
  Json patch = difference(before, after);
  patch.erase("status");
  for (const char* name :
       {"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "finalizers"}) {
    if (patch.contains("metadata")) patch["metadata"].erase(name);
  }

  return patch;
}

}  // namespace

void Applier::check(const Manifest& manifest) const {
  const auto earlier = applied_.find(manifest.ref);
  if (earlier != applied_.end() && earlier->second == manifest.object) return;
  if (is_dump(manifest.object)) return;
  try {
    const Field replicas = Field(manifest.object)["spec"]["replicas"];
    if (is_workload(manifest.ref.kind) && replicas.count() > max_pods)
      replicas.fail(fmt::format("is more than the local limit of {}", max_pods));
    if (earlier == applied_.end() || !store_.find(manifest.ref)) return;
    if (!is_dump(earlier->second)) check_edit(manifest.ref.kind, earlier->second.unpack(), manifest.object.unpack());
  } catch (const FieldError& error) {
    manifest.fail(error);
  }
}

void Applier::check(const ManifestSet& manifests) const {
  for (const auto& [ref, manifest] : manifests) check(manifest);
}

void Applier::apply(const ManifestSet& manifests, bool complete) {
  std::erase_if(applied_, [&](const auto& entry) {
    if (!complete || manifests.contains(entry.first)) return false;
    withdraw(entry.first);
    return true;
  });
  for (const auto& [ref, manifest] : manifests) {
    const PackedDocument before = std::exchange(applied_.try_emplace(applied_.end(), ref)->second, manifest.object);
    if (before == manifest.object) continue;
    if (is_dump(manifest.object)) {
      pending_.erase(ref);
      store_.put(ref, manifest.object.share(), /*dump=*/true);
      continue;
    }
    if (store_.is_dump(ref)) store_.put(ref, nullptr);
    const Document live = store_.find(ref);
    if (live && !Field(*live)["metadata"]["deletionTimestamp"].present()) {
      api_.patch(ref, edit_between(before ? before.unpack() : Json::object(), manifest.object.unpack()));
    } else {
      pending_.insert(pending_.end(), ref);
    }
  }
  create_pending();
}

void Applier::withdraw(const Ref& ref) {
  pending_.erase(ref);
  if (store_.is_dump(ref)) {
    store_.put(ref, nullptr);
  } else {
    api_.perform({ApiRequest::Verb::remove, ref});
  }
}

void Applier::create_pending() {
  std::erase_if(pending_, [&](const Ref& ref) { return api_.create_admitted(ref, applied_.at(ref).unpack()).ok(); });
  retry_ = pending_.empty() ? nullptr : scheduler_.after(200ms, [this] { create_pending(); });
}

}  // namespace rollcall::embedded
