#include "cli/cleanup/cleanup.hpp"

#include <map>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/common/listing.hpp"
#include "controllers/assist/drain_guard.hpp"
#include "controllers/assist/leader_label.hpp"
#include "controllers/leadership/namespace_leases.hpp"

namespace rollcall::commands {
namespace {

/// The objects that assist has made or labelled, by namespace.
std::map<std::string, std::vector<watch::Change>> find_assist_leftovers(diagnosis::Listing& cluster,
                                                                        const std::string& ns) {
  std::map<std::string, std::vector<watch::Change>> found;
  const auto list = [&](watch::Kind kind, std::string_view label) {
    const watch::WatchSpec spec{kind, ns, watch::Selector::parse(fmt::format("{}=true", label)), true};
    if (!cluster.list(spec, [&](const watch::Change& change) {
          if (!change.is_deletion()) found[change.ref.key.ns].push_back(change);
        }))
      throw std::runtime_error(fmt::format("cleanup needs permission to list and watch {}", info(kind).plural));
  };
  list(watch::Kind::disruption_budget, controllers::guard_label);
  list(watch::Kind::pod, controllers::assist::leader_label);
  return found;
}

/// The installation that holds the namespace's Lease, or "" if the Lease has expired.
std::string installation_assisting(diagnosis::Listing& cluster, const std::string& ns) {
  using controllers::NamespaceLeases;
  const watch::ApiResult lease = cluster.send(
      {watch::ApiRequest::Verb::get, {watch::Kind::lease, {ns, std::string(NamespaceLeases::lease_name)}}});
  if (lease.not_found()) return "";
  if (!lease.ok() || !lease.object) throw std::runtime_error(lease.message);
  const watch::Field spec = watch::Field(*lease.object)["spec"];
  const WallTime expiry = spec["renewTime"].time().value_or(WallTime()) + 1s * spec["leaseDurationSeconds"].count();
  return std::chrono::system_clock::now() < expiry ? spec["holderIdentity"].string() : "";
}

bool remove_assist_leftover(diagnosis::Listing& cluster, const watch::Change& found) {
  using Verb = watch::ApiRequest::Verb;
  const watch::Ref& ref = found.ref;
  const std::string uid = watch::Field(*std::get<watch::Document>(found.object))["metadata"]["uid"].string();
  const bool is_pod = ref.kind == watch::Kind::pod;
  watch::Json changes;
  changes["metadata"]["labels"][std::string(controllers::assist::leader_label)] = nullptr;
  const watch::ApiResult result = cluster.send(
      {is_pod ? Verb::patch : Verb::remove, ref, is_pod ? std::make_shared<const watch::Json>(changes) : nullptr, uid});
  const std::string what = (is_pod ? "the leader label of " : "") + ref.to_string();
  if (result.ok() || result.not_found()) {
    fmt::print("removed {}\n", what);
    return true;
  }
  fmt::print(stderr, "cannot remove {}: {}\n", what, printable(result.message));
  return false;
}

}  // namespace

int cleanup(const CleanupOptions& options, const Environment& environment) {
  diagnosis::Listing cluster(options.source.access(environment));
  bool is_clean = true;
  for (const auto& [ns, leftovers] : find_assist_leftovers(cluster, options.ns)) {
    if (const std::string holder = installation_assisting(cluster, ns);
        !holder.empty() && holder != options.installation) {
      fmt::print("left namespace {} alone, because the installation in {} assists it\n", ns, quote(holder));
      continue;
    }
    for (const watch::Change& each : leftovers) is_clean &= remove_assist_leftover(cluster, each);
  }
  return is_clean ? exit_done : exit_failed;
}

}  // namespace rollcall::commands
