#include "controllers/assist/policy.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "watch/objects/quantity.hpp"

namespace rollcall::controllers::assist {
namespace {

/// A smaller size almost certainly lacks its unit, or has `m` in place of `M`.
constexpr int64_t smallest_claim = int64_t{1024} * 1024;
constexpr std::string_view group_annotation = "rollcall.dev/rollout-group";
constexpr auto annotation_names = std::to_array<std::string_view>(
    {"rollout", "update-last", "pause-after", "max-unavailable", "rollout-group", "claim-sizes", "leader-probe",
     "settled-probe", "before-evict", "paused", "drain-guard", "replace-stuck-pods", "ignore"});

Selector read_selector(const Field& value) {
  if (trim(value.text()).empty()) value.fail("needs a label selector, such as role=leader");
  try {
    return Selector::parse(value.text());
  } catch (const InputError& error) {
    value.fail(error.what());
  }
}

bool read_switch(const Field& value) {
  return value.choice({"false", "true"}) == "true";
}

PodUrl read_url(const Field& value) {
  try {
    return PodUrl::parse(value.text());
  } catch (const InputError& error) {
    value.fail(error.what());
  }
}

int read_member_count(const Field& value) {
  const auto count = parse_integer<int>(trim(value.text()));
  if (!count || *count < 0) value.fail(quote(value.text()) + " is not a number of members");
  return *count;
}

/// A percentage is rounded down, but not to 0.
int read_allowance(const Field& value, int replicas) {
  const std::string_view text = trim(value.text());
  const bool is_share = text.ends_with('%');
  const int number = parse_integer<int>(text.substr(0, text.size() - (is_share ? 1 : 0))).value_or(0);
  if (number < 1 || (is_share && number > 100))
    value.fail(quote(text) + " is neither a number from 1 up, nor a percentage from 1% to 100%");
  return is_share ? std::max(1, static_cast<int>(int64_t{replicas} * number / 100)) : number;
}

}  // namespace

std::vector<std::string> known_annotations() {
  std::vector<std::string> keys;
  for (const std::string_view name : annotation_names) keys.push_back(std::string(prefix).append(name));
  return keys;
}

Policy::Policy(const Field& set) {
  const Field annotations = set["metadata"]["annotations"];
  for (const auto& [key, value] : annotations.members()) {
    try {
      if (key.starts_with(prefix)) read(std::string_view(key).substr(prefix.size()), value, set["spec"]);
    } catch (const FieldError& error) {
      problems.push_back(error);
    }
  }
  if (const Field type = set["spec"]["updateStrategy"]["type"]; rolls && type.text() != "OnDelete")
    problems.emplace_back(
        type.path(),
        "must be OnDelete for rollcall.dev/rollout, or the StatefulSet controller rolls the pods by itself");
  // `paused` is not checked, because `rollcall rollout pause` sets it and it may outlive the manifest's annotations.
  for (const char* name : {"update-last", "pause-after", "max-unavailable", "leader-probe", "settled-probe",
                           "before-evict", "drain-guard"}) {
    const std::string key = std::string(prefix) + name;
    if (annotations[key].present() && !annotations["rollcall.dev/rollout"].present())
      problems.emplace_back(annotations[key].path(), R"(does nothing without rollcall.dev/rollout: "true")");
  }
}

void Policy::read(std::string_view name, const Field& value, const Field& spec) {
  if (name == "rollout") {
    // A malformed value does not disable assist, since that would remove the drain guard.
    rolls = !value.is_text() || value.text() != "false";
    read_switch(value);
  }
  if (name == "paused") is_paused = read_switch(value);
  if (name == "drain-guard") keeps_drain_guard = read_switch(value);
  if (name == "leader-probe") leader_probe = read_url(value);
  if (name == "settled-probe") settled_probe = read_url(value);
  if (name == "before-evict") before_evict = read_url(value);
  if (name == "before-evict" && before_evict && before_evict->pattern) value.fail("takes only a URL");
  if (name == "rollout-group") group = value.text();
  if (name == "update-last") update_last = read_selector(value);
  if (name == "pause-after") pause_after = read_member_count(value);
  if (name == "max-unavailable") max_unavailable = read_allowance(value, spec["replicas"].count(1));
  if (name == "rollout-group" && value.text().empty()) value.fail("needs a name");
  if (name == "claim-sizes") read_claim_sizes(value, spec);

  if (std::ranges::count(annotation_names, name) == 0) {
    const std::string meant = nearest(std::string(prefix).append(name), known_annotations());
    value.fail("is not an annotation of Rollcall's" + (meant.empty() ? "" : "; did you mean " + meant + "?"));
  }
}

void Policy::read_claim_sizes(const Field& value, const Field& spec) {
  const std::vector<Field> templates = spec["volumeClaimTemplates"].items();
  for (const std::string_view entry : split(value.text(), ",\n")) {
    const auto sides = split(entry, "=");
    const auto bytes = sides.size() == 2 ? watch::parse_quantity(trim(sides[1])) : std::nullopt;
    if (!bytes) value.fail(quote(trim(entry)) + " is not TEMPLATE=SIZE, such as data=20Gi");
    if (*bytes < smallest_claim) value.fail(quote(trim(entry)) + " is less than 1Mi; give a unit, as in data=20Gi");
    const std::string name(trim(sides[0]));
    if (std::ranges::none_of(templates, [&](const Field& each) { return each["metadata"]["name"].text() == name; }))
      value.fail("the StatefulSet has no volumeClaimTemplate called " + quote(name));
    if (std::ranges::count(claim_sizes, name, &ClaimSize::claim_template) > 0)
      value.fail(quote(name) + " is given twice");
    claim_sizes.push_back({name, std::string(trim(sides[1])), *bytes});
  }
  if (claim_sizes.empty()) value.fail("needs TEMPLATE=SIZE, such as data=20Gi");
}

std::vector<Key> group_of(const Ref& set, const ObjectCache& cache) {
  const auto group_name = [&](const Key& key) {
    const Field name =
        cache.unstructured({Kind::stateful_set, key})->root()["metadata"]["annotations"][group_annotation];
    return name.is_text() ? name.text() : "";
  };
  if (cache.unstructured(set) == nullptr) return {};
  const std::string_view name = group_name(set.key);
  if (name.empty()) return {set.key};
  std::vector<Key> sets = cache.all(Kind::stateful_set, set.key.ns);
  std::erase_if(sets, [&](const Key& key) { return group_name(key) != name; });
  return sets;
}

}  // namespace rollcall::controllers::assist
