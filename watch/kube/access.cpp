#include "watch/kube/access.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"

namespace rollcall::watch::kube {
namespace {

std::string service_account_file(std::string_view name) {
  return fmt::format("/var/run/secrets/kubernetes.io/serviceaccount/{}", name);
}

bool exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

Access from_kubeconfig_list(const std::string& list, const std::string& context, const Environment& environment) {
  std::vector<std::string> files;
  for (const auto file : split(list, ":")) {
    if (exists(std::string(file))) files.emplace_back(file);
  }
  if (files.empty()) throw InputError("none of the files in KUBECONFIG exists: " + quote(list));
  return access_from_kubeconfigs(files, context, environment);
}

Access choose_access(const std::string& kubeconfig, const std::string& context, const Environment& environment) {
  if (!kubeconfig.empty()) return access_from_kubeconfigs({kubeconfig}, context, environment);
  if (const auto list = environment.get("KUBECONFIG"); !list.empty())
    return from_kubeconfig_list(list, context, environment);
  if (is_in_cluster(environment) && context.empty()) return access_in_cluster(environment);
  const std::string usual = environment.get("HOME") + "/.kube/config";
  if (exists(usual)) return access_from_kubeconfigs({usual}, context, environment);
  throw InputError(
      "no cluster to watch: this is not a pod, KUBECONFIG is unset and ~/.kube/config does not exist; "
      "give a kubeconfig, or manifests where the command takes them");
}

}  // namespace

std::string InlineOrFile::load() const {
  return file.empty() ? inline_text : read_text_file(file, 16 << 20);
}

bool is_in_cluster(const Environment& environment) {
  return !environment.get("KUBERNETES_SERVICE_HOST").empty();
}

Access access_in_cluster(const Environment& environment) {
  const auto port = parse_integer<uint16_t>(environment.get("KUBERNETES_SERVICE_PORT"));
  if (!is_in_cluster(environment) || !port) {
    throw InputError("not in a cluster: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must be set");
  }
  Access access;
  access.server = {true, environment.get("KUBERNETES_SERVICE_HOST"), *port, ""};
  access.authorities.file = service_account_file("ca.crt");
  access.token.file = service_account_file("token");
  return access;
}

Access find_access(const std::string& kubeconfig, const std::string& context, const Environment& environment) {
  Access access = choose_access(kubeconfig, context, environment);
  if (const auto file = service_account_file("namespace"); is_in_cluster(environment) && exists(file)) {
    access.home_namespace = trim(read_text_file(file));
  }
  return access;
}

}  // namespace rollcall::watch::kube
