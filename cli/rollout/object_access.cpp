#include "cli/rollout/object_access.hpp"

#include <filesystem>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "server/control/socket.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::commands {
namespace {

/// Names what would make kubectl use a cluster here, or returns "".
std::string implied_cluster(const Environment& environment) {
  if (!environment.get("KUBECONFIG").empty()) return "KUBECONFIG";
  if (watch::kube::is_in_cluster(environment)) return "this pod's service account";
  std::error_code ignored;
  return std::filesystem::exists(environment.get("HOME") + "/.kube/config", ignored) ? "~/.kube/config" : "";
}

}  // namespace

ObjectAccess::ObjectAccess(const RolloutOptions& options, bool writes, const Environment& environment)
    : ns_(options.ns) {
  const bool names_a_cluster = !options.source.kubeconfig.empty() || !options.source.context.empty();
  if (options.is_local && names_a_cluster) throw InputError("--local does not go with --kubeconfig or --context");
  const size_t local_servers = names_a_cluster ? 0 : control::count_servers(environment, control::ServerKind::embedded);
  if (writes && local_servers > 1)
    throw InputError("several local servers are running; choose one with ROLLCALL_SOCKET");
  if (options.is_local) {
    socket_ = control::choose_server(environment, control::ServerKind::embedded);
  } else if (!names_a_cluster) {
    // A script that sets KUBECONFIG means that cluster, and must not be told that a local simulation is complete.
    const std::string cluster = writes || !environment.get("KUBECONFIG").empty() ? implied_cluster(environment) : "";
    if (!cluster.empty() && local_servers > 0)
      throw InputError("a local server is running, and " + cluster +
                       " names a cluster; choose with --local, --kubeconfig or --context");
    socket_ = control::find_embedded(environment);
  }
  if (socket_) return;
  const watch::kube::Access access = options.source.access(environment);
  if (ns_.empty()) ns_ = access.home_namespace;
  remote_ = std::make_unique<diagnosis::Listing>(access);
}

watch::Json ObjectAccess::ask(const char* action, watch::Kind kind, std::string_view name,
                              const watch::Json& changes) const {
  return control::ask(
      socket_.value_or(""),
      {{"do", action}, {"kind", info(kind).name}, {"namespace", ns_}, {"name", name}, {"changes", changes}});
}

std::string ObjectAccess::manifests_wait_for() const {
  return socket_ ? control::ask(*socket_, {{"do", "manifests"}}).at("waitingFor").get<std::string>() : "";
}

watch::Json ObjectAccess::get(watch::Kind kind, const std::string& name, const watch::Json& changes) {
  if (socket_) {
    watch::Json object = ask(changes.is_null() ? "get" : "patch", kind, name, changes);
    ns_ = watch::key_from_json(object).ns;
    return object;
  }
  const watch::ApiResult result = changes.is_null()
                                      ? try_get(kind, name)
                                      : remote_->send({.verb = watch::ApiRequest::Verb::patch,
                                                       .ref = {kind, {ns_, name}},
                                                       .body = std::make_shared<const watch::Json>(changes),
                                                       .timeout = 10s});
  if (result.not_found()) throw InputError(fmt::format("{} in namespace {}", result.message, ns_));
  if (result.was_refused() && result.code != 429) throw std::runtime_error(result.message);
  if (!result.ok() || !result.object) throw TransientFailure(result.message);
  return *result.object;
}

watch::ApiResult ObjectAccess::try_get(watch::Kind kind, const std::string& name) {
  return remote_->send({.verb = watch::ApiRequest::Verb::get, .ref = {kind, {ns_, name}}, .timeout = 10s});
}

std::map<std::string, watch::Pod> ObjectAccess::pods_of(const watch::Field& set) {
  std::map<std::string, watch::Pod> pods;
  if (socket_) {
    const watch::Json list = ask("pods", watch::Kind::stateful_set, set["metadata"]["name"].text(), {});
    for (const watch::Json& pod : list.at("items")) pods[watch::key_from_json(pod).name] = watch::pod_from_json(pod);
    return pods;
  }
  const auto take = [&](watch::Change change) {
    if (auto* pod = std::get_if<watch::Pod>(&change.object)) pods[change.ref.key.name] = std::move(*pod);
  };
  try {
    if (remote_->list({watch::Kind::pod, ns_, set["spec"]["selector"].selector()}, take)) return pods;
  } catch (const std::runtime_error& error) {
    throw TransientFailure(error.what());
  }
  throw std::runtime_error("status needs permission to list and watch pods in namespace " + ns_);
}

}  // namespace rollcall::commands
