#include "controllers/plan.hpp"

#include "base/text.hpp"
#include "controllers/ownership.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::controllers {
namespace {

Document guarded(Json changes, const Meta& meta) {
  changes["metadata"]["resourceVersion"] = std::to_string(meta.version);
  return std::make_shared<const Json>(std::move(changes));
}

}  // namespace

void Plan::create(Kind kind, Json object, std::string_view action) {
  object["apiVersion"] = info(kind).api_version;
  object["kind"] = info(kind).name;
  Ref ref{kind, watch::key_from_json(object)};
  steps.push_back(
      {{ApiRequest::Verb::create, std::move(ref), std::make_shared<const Json>(std::move(object))}, action});
}

void Plan::patch(const Ref& ref, const Meta& meta, Json changes, std::string_view action) {
  steps.push_back({{ApiRequest::Verb::patch, ref, guarded(std::move(changes), meta)}, action});
}

void Plan::remove(const Ref& ref, const Meta& meta, std::string_view action, Cascade cascade) {
  steps.push_back({{ApiRequest::Verb::remove, ref, nullptr, meta.uid, cascade}, action});
}

void Plan::confirm(const Ref& ref, const Meta& meta) {
  steps.push_back({.request = {ApiRequest::Verb::get, ref, nullptr, meta.uid}, .expected_version = meta.version});
}

void Plan::set_status(const Ref& ref, const Unstructured& object, const Json& status) {
  const Field old = object.root()["status"];
  const auto fields = status.items();
  const bool same = std::all_of(fields.begin(), fields.end(), [&](const auto& field) {
    const Field before = old[field.key()];
    return before.present() ? before.equals(field.value()) : field.value().is_null() || field.value() == 0;
  });
  if (!same) steps.push_back({{ApiRequest::Verb::patch_status, ref, guarded({{"status", status}}, object)}, {}, true});
}

bool is_available(const Pod& pod, Duration min_ready, WallTime now, Plan& plan) {
  if (!pod.ready || min_ready == 0s) return pod.ready;
  if (!pod.readiness_changed) return false;
  const WallTime due = *pod.readiness_changed + min_ready;
  if (due > now) plan.wake_at(due);
  return due <= now;
}

int scaled_count(const Field& field, int total, bool round_up, int fallback) {
  if (!field.is_text()) return field.count(fallback);
  const std::string_view text = field.text();
  const auto percent = text.ends_with('%') ? parse_integer<uint16_t>(text.substr(0, text.size() - 1)) : std::nullopt;
  if (!percent) field.fail(quote(text) + " is neither a number nor a percentage");
  return static_cast<int>(std::min<int64_t>((int64_t{total} * *percent + (round_up ? 99 : 0)) / 100, INT32_MAX));
}

Json pod_from_template(const Json& pod_template, const Ref& owner, const Meta& owner_meta) {
  Json metadata{{"namespace", owner.key.ns},
                {"generateName", owner.key.name + "-"},
                {"ownerReferences", to_json({controller_reference(owner, owner_meta)})}};
  for (const char* name : {"labels", "annotations", "finalizers"}) {
    if (const Field field = Field(pod_template)["metadata"][name]; field.present()) metadata[name] = field.json();
  }
  return {{"metadata", std::move(metadata)}, {"spec", Field(pod_template)["spec"].json()}};
}

}  // namespace rollcall::controllers
