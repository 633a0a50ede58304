#include "embedded/manifests/manifest.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "embedded/api/admission.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::embedded {
namespace {

/// Nothing for another group's kind of the same name, such as Knative's Service.
std::optional<Kind> kind_of(const Field& object) {
  const Field kind = object["kind"];
  if (kind.text().empty()) kind.fail("is required; is this a Kubernetes manifest?");
  for (const KindInfo& known : watch::all_kinds) {
    if (to_lower(known.name) != to_lower(kind.text()) || known.kind == Kind::event || known.kind == Kind::lease)
      continue;
    const std::string_view version = object["apiVersion"].required().text();
    const std::string_view group = watch::group_of(version);
    if (group != known.group() && group.find('.') != std::string_view::npos) continue;
    kind.choice({known.name});
    object["apiVersion"].choice({known.api_version});
    return known.kind;
  }
  return std::nullopt;
}

void collect(Json& object, const Origin& origin, const ParseOptions& options, std::vector<Manifest>& manifests);

void collect_items(Json& list, const Origin& origin, const ParseOptions& options, std::vector<Manifest>& manifests) {
  // The API's own lists, such as ServiceList, leave their items' kind implied.
  std::string item_kind = Field(list)["kind"].string();
  item_kind.resize(item_kind.size() - std::string_view("List").size());
  const std::string version = Field(list)["apiVersion"].string();

  const size_t count = Field(list)["items"].items().size();
  for (size_t i = 0; i < count; ++i) {
    Json& item = list["items"][i];
    if (item.is_object() && !item_kind.empty()) {
      item.emplace("kind", item_kind);
      item.emplace("apiVersion", version);
    }
    const std::string path = (origin.path.empty() ? "" : origin.path + ".") + "items[" + std::to_string(i) + "]";
    if (!item.is_null()) collect(item, {origin.file, origin.lines, path}, options, manifests);
  }
}

void collect(Json& object, const Origin& origin, const ParseOptions& options, std::vector<Manifest>& manifests) {
  try {
    const Field root(object);
    if (root["kind"].text().ends_with("List") && object.contains("items"))
      return collect_items(object, origin, options, manifests);
    const auto kind = kind_of(root);
    if (!kind) {
      for (const std::string_view unrun : {"DaemonSet", "Job", "CronJob", "ReplicationController"}) {
        if (root["kind"].text() == unrun) options.on_unrun(unrun, origin.place_of());
      }
      return;
    }
    if (root["metadata"].present() && root["metadata"]["namespace"].text().empty())
      object["metadata"]["namespace"] = options.default_namespace;
    admit(*kind, object);
    Ref ref{*kind, watch::key_from_json(object)};
    manifests.push_back({std::move(ref), std::make_shared<const Json>(std::move(object)), origin});
  } catch (const FieldError& error) {
    if (!options.on_refused) throw InputError(origin.place_of(error.path()), error.what());
    options.on_refused(origin.place_of(error.path()), error.what());
  }
}

}  // namespace

Place Origin::place_of(std::string_view field_path) const {
  const std::string_view dot = path.empty() || field_path.empty() ? "" : ".";
  return {file, lines->line_of(std::string(path).append(dot).append(field_path))};
}

void Manifest::fail(const FieldError& error) const {
  throw InputError(origin.place_of(error.path()), ref.to_string() + ": " + error.what());
}

std::vector<Manifest> parse_manifests(const std::string& text, const std::string& file, const ParseOptions& options) {
  std::vector<Manifest> manifests;
  for (const watch::ParsedDocument& document : watch::parse_documents(text, file)) {
    collect(*document.root, {file, document.lines, ""}, options, manifests);
  }
  return manifests;
}

}  // namespace rollcall::embedded
