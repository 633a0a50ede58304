#include "embedded/manifests/manifest.hpp"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "embedded/api/admission.hpp"
#include "embedded/api/indexed_job.hpp"
#include "embedded/manifests/mirroring.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::embedded {
namespace {

/// Returns nothing for a kind that is not used, including another API group's kind of the same name, such as Knative's
/// Service.
std::optional<Kind> kind_of(const Field& object) {
  const Field kind = object["kind"];
  if (kind.text().empty()) kind.fail("is required; is this a Kubernetes manifest?");
  const std::string name = to_lower(kind.text());
  for (const KindInfo& known : watch::all_kinds) {
    if (known.name.size() != name.size() || to_lower(known.name) != name || !is_embedded(known.kind)) continue;
    if (known.kind == Kind::job && !is_indexed_job(object)) continue;
    const std::string_view version = object["apiVersion"].required().text();
    const std::string_view group = watch::group_of(version);
    if (group != known.group() && group.find('.') != std::string_view::npos) continue;
    // A beta PodDisruptionBudget is ignored. Clusters reject it too, but it is no reason not to serve the other
    // objects.
    if (known.kind == Kind::disruption_budget && version == "policy/v1beta1") continue;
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
    const bool is_foreign_set = options.reads_kruise_sets && is_kruise_set(object);
    const auto kind = is_foreign_set ? Kind::stateful_set : kind_of(root);
    if (object.contains("metadata") && object["metadata"].is_object() &&
        (object["metadata"]["namespace"].is_null() || object["metadata"]["namespace"] == Json("")))
      object["metadata"]["namespace"] = options.default_namespace;
    if (!kind) {
      for (const std::string_view unrun : {"DaemonSet", "Job", "CronJob", "ReplicationController"}) {
        if (root["kind"].text() == unrun) options.on_unrun(unrun, origin.place_of());
      }
      for (Json& slice : mirrored_slices(object)) collect(slice, origin, options, manifests);
      return options.on_other(std::make_shared<const Json>(std::move(object)), origin);
    }
    if (is_foreign_set && root["spec"].present()) object["spec"].erase("updateStrategy");
    admit(*kind, object);
    Ref ref{*kind, watch::key_from_json(object)};
    manifests.push_back({std::move(ref), PackedDocument(object), origin});
  } catch (const FieldError& error) {
    std::string cause = error.what();
    for (const std::string& repeated : origin.lines->repeated_paths) {
      if (error.path().starts_with(repeated)) cause += "; " + repeated + " appears twice, and only the last one counts";
    }
    if (!options.on_refused) throw InputError(origin.place_of(error.path()), cause);
    options.on_refused(origin.place_of(error.path()), cause);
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

bool is_kruise_set(const Field& root) {
  return root["kind"].text() == "StatefulSet" &&
         watch::group_of(root["apiVersion"].text()) == info(Kind::kruise_set).group();
}

std::vector<Manifest> read_manifests(const std::string& path, const ParseOptions& options) {
  return path == "-" ? parse_manifests(read_text_file("/dev/stdin"), "<stdin>", options)
                     : parse_manifests(read_text_file(path), path, options);
}

std::vector<Manifest> parse_manifests(const std::string& text, const std::string& file, const ParseOptions& options) {
  std::vector<Manifest> manifests;
  for (watch::ParsedDocument& document : watch::parse_documents(text, file)) {
    Json root = std::exchange(document.root, {}).unpack();
    collect(root, {file, document.lines, ""}, options, manifests);
  }
  return manifests;
}

}  // namespace rollcall::embedded
