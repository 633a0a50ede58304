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
  /// Like direct_access(), but also honours HTTPS_PROXY. Only commands use this, because a server's pod may have that
  /// variable for other traffic.
  watch::kube::Access access(const Environment& environment) const;

  friend bool operator==(const SourceSettings&, const SourceSettings&) = default;
};

/// Which controllers run against an API server. The embedded cluster always runs them all.
struct ControllerChoice {
  bool stateful_set = false;
  bool assist = false;
  bool observe = false;

  friend bool operator==(const ControllerChoice&, const ControllerChoice&) = default;
};

/// What to watch. A reload that does not change these settings keeps the watches and their objects.
struct WatchSettings {
  SourceSettings source;
  /// Empty for the whole cluster.
  std::set<std::string> namespaces;
  watch::Selector labels;
  watch::Selector namespace_labels;
  bool watch_slices = true;
  bool watch_all_pods = false;
  watch::PodRecords members = watch::PodRecords::on;
  watch::Detail detail = watch::Detail::usual;
  /// True to watch multi-cluster ServiceImports. Start-up does not wait for them, because their CRD may not be
  /// installed.
  bool imports = false;
  watch::kube::RequestLimits request_limits;
  /// If this is empty, no state is saved.
  std::string state_dir;
  Duration state_max_age = 24h;
  /// Used only by the embedded cluster.
  embedded::Simulation simulation;

  bool watches_members() const { return members != watch::PodRecords::off; }
  /// Whether Pods are watched whether or not they belong to a StatefulSet or an Indexed Job.
  bool watches_every_pod() const { return watch_all_pods || members == watch::PodRecords::all; }

  /// If `other` differs only in how many pods or how much detail it needs, widens these settings to cover it and
  /// returns true.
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
