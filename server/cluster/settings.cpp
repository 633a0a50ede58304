#include "server/cluster/settings.hpp"

namespace rollcall::cluster {

watch::kube::Access SourceSettings::access(const Environment& environment) const {
  watch::kube::Access access = direct_access(environment);
  if (!access.proxy && !watch::kube::is_in_cluster(environment))
    access.proxy = Proxy::from_environment(access.server, environment);
  return access;
}

watch::kube::Access SourceSettings::direct_access(const Environment& environment) const {
  if (!kubeconfig.empty() || endpoint.empty()) return watch::kube::find_access(kubeconfig, context, environment);
  watch::kube::Access access;
  // As in client-go, a bare host means plain HTTP unless there are certificates.
  const bool bare = endpoint.find("://") == std::string::npos && authorities_file.empty();
  access.server = Url::parse(bare ? "http://" + endpoint : endpoint);
  access.certificate.file = certificate_file;
  access.key.file = key_file;
  access.authorities.file = authorities_file;
  return access;
}

bool WatchSettings::merge(const WatchSettings& other) {
  const auto widened = [&](WatchSettings settings) {
    settings.watch_all_pods = watch_all_pods || other.watch_all_pods;
    settings.detail = std::max(detail, other.detail);
    return settings;
  };
  if (widened(*this) != widened(other)) return false;
  *this = widened(*this);
  return true;
}

}  // namespace rollcall::cluster
