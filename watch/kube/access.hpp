#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/http/proxy.hpp"
#include "base/os/environment.hpp"

namespace rollcall::watch::kube {

/// A secret or a certificate, given inline or in a file that may be replaced while the process runs.
struct InlineOrFile {
  std::string inline_text = {};
  std::string file = {};

  std::string load() const;
  friend bool operator==(const InlineOrFile&, const InlineOrFile&) = default;
};

/// A kubeconfig's credential plugin: a program that prints credentials.
struct ExecPlugin {
  std::string api_version;
  std::vector<std::string> arguments;
  /// The program's whole environment, including KUBERNETES_EXEC_INFO.
  Environment::Variables environment;
  std::string install_hint;

  friend bool operator==(const ExecPlugin&, const ExecPlugin&) = default;
};

/// How to reach an API server, and as whom.
struct Access {
  Url server;
  std::optional<Proxy> proxy;
  std::string tls_server_name;
  bool verify = true;
  InlineOrFile authorities;
  InlineOrFile token;
  InlineOrFile certificate;
  InlineOrFile key;
  std::optional<ExecPlugin> plugin;
  /// The process's own namespace, else the context's, else `default`.
  std::string home_namespace = "default";

  friend bool operator==(const Access&, const Access&) = default;
};

bool is_in_cluster(const Environment& environment);
/// This and the following functions throw InputError.
Access access_in_cluster(const Environment& environment);
/// Merges `files` as kubectl does: the first to define a name wins. An empty `context` is the current one.
Access access_from_kubeconfigs(const std::vector<std::string>& files, const std::string& context,
                               const Environment& environment);
/// Uses `kubeconfig` if it is given, else `KUBECONFIG`, else the pod's service account, else `~/.kube/config`.
Access find_access(const std::string& kubeconfig, const std::string& context, const Environment& environment);

}  // namespace rollcall::watch::kube
