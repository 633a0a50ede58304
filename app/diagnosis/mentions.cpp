#include "app/diagnosis/mentions.hpp"

#include <algorithm>

#include "app/diagnosis/rules.hpp"
#include "base/text.hpp"

namespace rollcall::diagnosis {
namespace {

void scan(const Field& field, std::vector<Mention>& mentions) {
  if (!field.is_text()) return;
  const std::string text = to_lower(field.text());
  for (const std::string_view word : split(text, " \t\r\n,;:=/@\"'[]|?&#\\`")) {
    const auto labels = split(word, ".");
    // A leading dot or dash shows that the word goes on from a quoted variable.
    const bool is_templated =
        word.find_first_of("${}()%*<>+") != std::string_view::npos || word.find_first_of(".-") == 0;
    if (!labels.empty()) mentions.push_back({field.path(), {labels.begin(), labels.end()}, is_templated});
  }
}

std::vector<Field> all_containers(const Field& pod_spec) {
  std::vector<Field> containers = pod_spec["initContainers"].items();
  std::ranges::copy(pod_spec["containers"].items(), std::back_inserter(containers));
  return containers;
}

std::set<std::string> config_maps_used_by(const Field& pod_spec) {
  std::set<std::string> names;
  for (const Field& volume : pod_spec["volumes"].items()) {
    names.insert(volume["configMap"]["name"].string());
    for (const Field& source : volume["projected"]["sources"].items())
      names.insert(source["configMap"]["name"].string());
  }
  for (const Field& container : all_containers(pod_spec)) {
    for (const Field& source : container["envFrom"].items()) names.insert(source["configMapRef"]["name"].string());
    for (const Field& variable : container["env"].items())
      names.insert(variable["valueFrom"]["configMapKeyRef"]["name"].string());
  }
  return names;
}

}  // namespace

std::vector<Mention> mentions_in_pod(const Field& pod_spec) {
  std::vector<Mention> mentions;
  for (const Field& container : all_containers(pod_spec)) {
    for (const Field& variable : container["env"].items()) scan(variable["value"], mentions);
    for (const char* list : {"command", "args"}) {
      for (const Field& word : container[list].items()) scan(word, mentions);
    }
  }
  return mentions;
}

std::vector<Mention> mentions_in_config_map(const Field& config_map) {
  std::vector<Mention> mentions;
  for (const auto& [key, value] : config_map["data"].members()) scan(value, mentions);
  return mentions;
}

std::vector<Mention> mentions_of_workload(const Snapshot& snapshot, const Ref& workload) {
  const Field pod_spec = template_of(snapshot, workload)["spec"];
  std::vector<Mention> mentions = mentions_in_pod(pod_spec);
  for (const std::string& name : config_maps_used_by(pod_spec)) {
    if (const watch::Json* found = snapshot.find({Kind::config_map, {workload.key.ns, name}}))
      std::ranges::move(mentions_in_config_map(Field(*found)), std::back_inserter(mentions));
  }
  return mentions;
}

}  // namespace rollcall::diagnosis
