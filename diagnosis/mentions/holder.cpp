#include "diagnosis/mentions/holder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "embedded/api/indexed_job.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

const embedded::Origin* origin_of(const Snapshot& snapshot, const Ref& ref) {
  const auto found = snapshot.origins.find(ref);
  return found == snapshot.origins.end() ? nullptr : &found->second;
}

}  // namespace

Holder Holder::of(const Snapshot& snapshot, const Ref& ref) {
  return {snapshot.root(ref), origin_of(snapshot, ref)};
}

std::vector<Holder> Holder::all(const Snapshot& snapshot) {
  std::vector<Holder> holders;
  const auto add = [&](const Holder& holder) {
    unless_malformed([&] {
      if (!watch::controller_from_json(holder.root) || holder.is(Kind::stateful_set)) holders.push_back(holder);
    });
  };
  for (const auto& [ref, object] : snapshot.objects) {
    if (is_workload(ref.kind) || ref.kind == Kind::job || ref.kind == Kind::pod || ref.kind == Kind::config_map)
      add({object, origin_of(snapshot, ref)});
  }
  for (const auto& [object, origin] : snapshot.others) add({Field(*object), &origin});
  return holders;
}

Key Holder::key() const {
  return watch::key_from_json(root);
}

std::optional<Ref> Holder::workload() const {
  for (const Kind kind : {Kind::stateful_set, Kind::deployment, Kind::replica_set, Kind::pod}) {
    if (is(kind)) return Ref{kind, key()};
  }
  return embedded::is_indexed_job(root) ? std::optional(Ref{Kind::job, key()}) : std::nullopt;
}

Field Holder::pod_template() const {
  if (is(Kind::pod)) return root;
  return (root["kind"].text() == "CronJob" ? root["spec"]["jobTemplate"] : root)["spec"]["template"];
}

std::vector<Field> Holder::containers() const {
  const Field spec = pod_template()["spec"];
  std::vector<Field> found = spec["initContainers"].items();
  std::ranges::copy(spec["containers"].items(), std::back_inserter(found));
  return found;
}

std::vector<Holder> Holder::config_maps(const Snapshot& snapshot) const {
  std::set<std::string> names;
  for (const Field& volume : pod_template()["spec"]["volumes"].items()) {
    names.insert(volume["configMap"]["name"].string());
    for (const Field& source : volume["projected"]["sources"].items())
      names.insert(source["configMap"]["name"].string());
  }
  for (const Field& container : containers()) {
    for (const Field& source : container["envFrom"].items()) names.insert(source["configMapRef"]["name"].string());
    for (const Field& variable : container["env"].items())
      names.insert(variable["valueFrom"]["configMapKeyRef"]["name"].string());
  }
  std::vector<Holder> found;
  for (const std::string& name : names) {
    if (const Ref ref{Kind::config_map, {key().ns, name}}; snapshot.objects.contains(ref))
      found.push_back(of(snapshot, ref));
  }
  return found;
}

Finding Holder::about(std::string_view path, Finding finding) const {
  finding.object = root["kind"].string() + " " + key().to_string();
  if (origin != nullptr) finding.place = origin->place_of(path);
  return finding;
}

Variables::Variables(const Holder& holder, const Field& container) {
  // Values that refer to each other could otherwise grow exponentially.
  constexpr size_t longest_value = 1024;
  for (const Field& variable : container["env"].items()) {
    const std::string name = variable["name"].string();
    const std::string_view source = variable["valueFrom"]["fieldRef"]["fieldPath"].text();
    std::optional<std::string> value;
    own_names_.erase(name);
    if (variable["value"].is_text()) {
      value = written_.emplace_back(variable, expand(variable["value"].text())).second;
    } else if (source == "metadata.namespace") {
      value = holder.key().ns;
    } else if (source == "metadata.name" && holder.is(Kind::stateful_set)) {
      value = fmt::format("{}-{}", holder.key().name, holder.root["spec"]["ordinals"]["start"].count());
      own_names_.insert(name);
    }
    values_.erase(name);
    if (value && value->size() <= longest_value) values_.emplace(name, *value);
  }
}

std::string Variables::expand(std::string_view text) const {
  std::string result;
  for (size_t open = text.find("$("); open != std::string_view::npos; open = text.find("$(")) {
    const size_t close = text.find(')', open);
    if (close == std::string_view::npos) break;
    const std::string_view name = text.substr(open + 2, close - open - 2);
    const auto value = values_.find(name);
    const bool is_escaped = text.substr(0, open).ends_with('$');
    // A pod's own short name is resolved from its hosts file, so it tells us nothing about DNS.
    const bool is_own_host = own_names_.contains(name) && !text.substr(close + 1).starts_with('.');
    if (value == values_.end() || is_escaped || is_own_host) {
      result += text.substr(0, close + 1);
    } else {
      result.append(text.substr(0, open)).append(value->second);
    }
    text.remove_prefix(close + 1);
  }
  return result.append(text);
}

}  // namespace rollcall::diagnosis
