#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/os/environment.hpp"
#include "controllers/assist/name_lifetimes.hpp"
#include "embedded/pods/simulation.hpp"
#include "watch/kube/access.hpp"
#include "watch/kube/request_limits.hpp"
#include "watch/objects/objects.hpp"
#include "zones/publish/record_options.hpp"

namespace rollcall::cluster {

/// Where a cluster's objects come from: manifests if there are any, or else an API server.
struct SourceSettings {
  std::vector<std::string> manifests;
  std::string kubeconfig = {};
  std::string context = {};
  /// The Corefile's `endpoint` and `tls`, which `kubeconfig` overrides.
  std::string endpoint = {};
  std::string certificate_file = {};
  std::string key_file = {};
  std::string authorities_file = {};

  /// Throws InputError.
  watch::kube::Access direct_access(const Environment& environment) const;
  /// For commands, which also follow HTTPS_PROXY. A server does not: its pod may have been given that for other
  /// traffic.
  watch::kube::Access access(const Environment& environment) const;

  friend bool operator==(const SourceSettings&, const SourceSettings&) = default;
};

/// Which run against an API server. The embedded cluster always runs them all.
struct ControllerChoice {
  bool stateful_set = false;
  bool assist = false;
  bool observe = false;

  friend bool operator==(const ControllerChoice&, const ControllerChoice&) = default;
};

/// What to watch. A reload that leaves these alone keeps the watches and all that they have gathered.
struct WatchSettings {
  SourceSettings source;
  /// Empty for the whole cluster.
  std::set<std::string> namespaces;
  watch::Selector labels;
  watch::Selector namespace_labels;
  bool watch_slices = true;
  bool watch_all_pods = false;
  bool watch_members = true;
  watch::Detail detail = watch::Detail::usual;
  /// It is a cluster set's imports that are watched. Nothing waits for those, since their CRD may be absent.
  bool imports = false;
  watch::kube::RequestLimits request_limits;
  /// Empty to save nothing.
  std::string state_dir;
  Duration state_max_age = 24h;
  /// For the embedded cluster.
  embedded::Simulation simulation;

  /// Widens these to cover `other` too, if the two differ only in how much they need of the same objects.
  bool merge(const WatchSettings& other);

  friend bool operator==(const WatchSettings&, const WatchSettings&) = default;
};

/// What one `kubernetes` directive needs of a cluster.
struct Request {
  WatchSettings watches;
  zones::RecordOptions records;
  ControllerChoice controllers;
  /// The cluster's domain without the final dot, for showing names.
  std::string zone;
  controllers::assist::NameLifetimes lifetimes;
  Duration startup_timeout = 5s;
};

}  // namespace rollcall::cluster
