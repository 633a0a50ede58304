#include "embedded/manifests/manifest_loader.hpp"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "embedded/api/admission.hpp"
#include "embedded/manifests/mirroring.hpp"

namespace rollcall::embedded {
namespace {

void imply_namespaces(ManifestSet& manifests) {
  std::string_view last;
  for (const auto& [ref, manifest] : manifests) {
    if (std::exchange(last, ref.key.ns) == ref.key.ns) continue;
    const Ref implied{Kind::namespace_object, {"", ref.key.ns}};
    if (ref.key.ns.empty() || manifests.contains(implied)) continue;
    Json object{{"apiVersion", "v1"}, {"kind", "Namespace"}, {"metadata", {{"name", ref.key.ns}}}};
    admit(implied.kind, object);
    manifests.emplace(implied, Manifest{implied, PackedDocument(object), manifest.origin});
  }
}

/// Returns the supported kind that the object's kind is probably a misspelling of, or "".
std::string kind_meant_by(const Json& object) {
  const Json version = object.value("apiVersion", Json());
  std::vector<std::string> kinds;
  for (const KindInfo& known : watch::all_kinds) {
    if (is_embedded(known.kind) && Json(known.api_version) == version) kinds.emplace_back(known.name);
  }
  return nearest(Field(object)["kind"].text(), kinds);
}

}  // namespace

void add_manifest(ManifestSet& manifests, const Manifest& manifest) {
  const auto [earlier, is_new] = manifests.emplace(manifest.ref, manifest);
  if (is_new || earlier->second.object == manifest.object) return;
  manifest.fail(FieldError("", "already defined, differently, at " + earlier->second.origin.place_of().to_string()));
}

ManifestLoader::Result ManifestLoader::load(const FileVersions& files) {
  std::erase_if(files_, [&](const auto& entry) { return !files.contains(entry.first); });

  Result result;
  ParseOptions options = options_;
  options.on_unrun = [&](std::string_view kind, const Place& place) {
    if (unrun_kinds_.insert(kind).second)
      result.warnings.push_back(place.to_string() + ": " + std::string(kind) +
                                (kind == "Job" ? "s that are not Indexed" : "s") +
                                " are not run here, so their pods have no names");
  };
  options.on_other = [&](const Document& object, const Origin& origin) {
    options_.on_other(object, origin);
    const Field root(*object);
    if (const std::string meant = kind_meant_by(*object); !meant.empty())
      result.warnings.push_back(origin.place_of("kind").to_string() + ": the kind " + quote(root["kind"].text()) +
                                " is passed over; did you mean " + meant + "?");
  };
  for (const auto& [path, version] : files) {
    File& file = files_[path];
    if (std::exchange(file.version, version) != version) {
      try {
        file.manifests = read_manifests(path, options);
        file.fault.clear();
      } catch (const InputError& error) {
        file.fault = error.what();
      }
    }
    if (!file.fault.empty()) result.faults.push_back(file.fault);
    for (const Manifest& manifest : file.manifests) add_manifest(result.manifests, manifest);
  }
  std::ranges::move(drop_overwritten_mirrors(result.manifests), std::back_inserter(result.warnings));
  imply_namespaces(result.manifests);
  cluster_ips_.assign(result.manifests);
  return result;
}

}  // namespace rollcall::embedded
