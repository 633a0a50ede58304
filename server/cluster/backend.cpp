#include "server/cluster/backend.hpp"

#include <malloc.h>

#include <optional>
#include <set>

#include <nlohmann/json.hpp>

#include "base/net/sockets.hpp"
#include "controllers/http_caller.hpp"
#include "diagnosis/rules.hpp"
#include "diagnosis/validity/schema.hpp"
#include "embedded/cluster.hpp"
#include "watch/imports.hpp"
#include "watch/kube/api_client.hpp"
#include "watch/kube/api_source.hpp"

namespace rollcall::cluster {
namespace {

/// Logs what `rollcall check` finds in each version of the manifests.
class ManifestReview {
 public:
  explicit ManifestReview(Log log) : log_(std::move(log)) {}

  void operator()(const embedded::ManifestSet& manifests) {
    constexpr size_t max_shown = 50;
    const diagnosis::Findings findings = diagnosis::check_everything(diagnosis::Snapshot::of_manifests(manifests));
    refuse_new_misspellings(findings);
    for (size_t i = 0; i < std::min(findings.size(), max_shown); ++i)
      log_.warning("{} (fix: {})", findings[i].headline(), findings[i].fix);
    if (findings.size() > max_shown)
      log_.warning("`rollcall check` shows {} more findings", findings.size() - max_shown);
    // At start-up this runs on the main thread, whose freed memory the cluster's thread could not reuse.
    ::malloc_trim(0);
  }

 private:
  /// A misspelt field has its default, so an edit to `replcas` would scale a running workload down to one pod.
  void refuse_new_misspellings(const diagnosis::Findings& findings) {
    std::set<std::string> found;
    for (const diagnosis::Finding& finding : findings) {
      if (finding.cause.find(diagnosis::Schema::misspelt_field) == std::string::npos) continue;
      const std::string& misspelling = *found.insert(finding.object + finding.cause).first;
      if (misspellings_ && !misspellings_->contains(misspelling)) throw InputError(finding.headline());
    }
    misspellings_ = std::move(found);
  }

  Log log_;
  /// Those of the last version that was accepted.
  std::optional<std::set<std::string>> misspellings_;
};

Backend open_embedded(const WatchSettings& settings, EventLoop& loop, const Log& log) {
  auto cluster = std::make_unique<embedded::EmbeddedCluster>(
      settings.source.manifests, settings.simulation, embedded::make_prober(loop), controllers::make_http_caller(loop),
      loop, log, ManifestReview(log));
  embedded::EmbeddedCluster* const embedded = cluster.get();
  return {std::move(cluster), embedded};
}

Backend open_remote(const WatchSettings& settings, const Environment& environment, EventLoop& loop, const Log& log) {
  const watch::kube::Access access = settings.source.direct_access(environment);
  auto client = limit_requests(watch::kube::make_http_client(loop, access), settings.request_limits, loop);
  Backend backend{.server = access.server.to_string(),
                  .identity = {access.home_namespace, fmt::format("{}_{:x}", host_name(), unpredictable_number()),
                               "rollcall-" + access.home_namespace}};
  log.info("watching the API server at {}", backend.server);
  if (!access.verify) log.warning("the kubeconfig turns off verification of the API server's certificate");
  backend.source = std::make_unique<watch::kube::ApiSource>(std::move(client), backend.identity.writer, loop, log);
  if (settings.imports) backend.source = std::make_unique<watch::ImportSource>(std::move(backend.source), log);
  return backend;
}

}  // namespace

Backend Backend::open(const WatchSettings& settings, const Environment& environment, EventLoop& loop, const Log& log) {
  return settings.source.manifests.empty() ? open_remote(settings, environment, loop, log)
                                           : open_embedded(settings, loop, log);
}

}  // namespace rollcall::cluster
