#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/net/address.hpp"
#include "watch/objects/labels.hpp"

namespace rollcall::watch {

/// With the value `true`, this annotation makes a Service visible to every tenant.
constexpr std::string_view shared_annotation = "rollcall.dev/shared";

/// How a cluster is divided into tenants.
struct Isolation {
  using Options = std::map<std::string, std::vector<std::string>>;
  static constexpr std::array option_names{"isolate", "shared_namespaces", "unrestricted"};

  /// Namespaces that have the same value of this label form a tenant. Empty if isolation is off.
  std::string label = {};
  /// `isolate LABEL observe`: nothing is hidden, and the lookups that would be are counted.
  bool only_observes = false;
  /// `isolate` was written, if only as `isolate off`. That tells a decision from a setting that was lost.
  bool is_configured = false;
  std::set<std::string, std::less<>> shared_namespaces{"default", "kube-system"};
  /// The clients that see everything.
  std::set<std::string, std::less<>> unrestricted_namespaces{"kube-system"};
  std::vector<Subnet> unrestricted_subnets = {};
  /// Holds until `unrestricted` is written. A pod that declares port 53 is probably a DNS cache, which would pass every
  /// tenant's names on to the pods behind it, so by default it sees only shared names.
  bool restricts_dns_pods = true;

  /// Takes one of `option_names`. Throws InputError.
  void set_option(std::string_view name, const std::vector<std::string>& args);
  /// The options that would produce these rules through set_option().
  Options options() const;

  bool is_on() const { return !label.empty(); }
  bool hides_names() const { return is_on() && !only_observes; }
  /// Whether a pod in this namespace sees only shared names if it declares port 53.
  bool restricts_dns_pods_in(std::string_view ns) const {
    return restricts_dns_pods && unrestricted_namespaces.contains(ns);
  }
  bool is_unrestricted(const Address& client) const;
  /// Returns `LABEL=VALUE`. A namespace without the label is a tenant by itself, and gets its own name.
  std::string tenant_of(std::string_view ns, const Labels& labels) const;

  friend bool operator==(const Isolation&, const Isolation&) = default;
};

}  // namespace rollcall::watch
