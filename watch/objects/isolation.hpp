#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/net/address.hpp"
#include "watch/objects/labels.hpp"

namespace rollcall::watch {

/// With the value `true`, it shows a Service to every tenant.
constexpr std::string_view shared_annotation = "rollcall.dev/shared";

/// How a cluster is divided into tenants.
struct Isolation {
  using Options = std::map<std::string, std::vector<std::string>>;
  static constexpr std::array option_names{"isolate", "shared_namespaces", "unrestricted"};

  /// Namespaces with one value of it are a tenant. Empty if tenants are not kept apart.
  std::string label = {};
  std::set<std::string, std::less<>> shared_namespaces{"default", "kube-system"};
  /// The clients that see everything.
  std::set<std::string, std::less<>> unrestricted_namespaces{"kube-system"};
  std::vector<Subnet> unrestricted_subnets = {};

  /// Takes one of `option_names`. Throws InputError.
  void set_option(std::string_view name, const std::vector<std::string>& args);
  /// What set_option() would take to make this.
  Options options() const;

  bool is_on() const { return !label.empty(); }
  bool is_unrestricted(const Address& client) const;
  /// `LABEL=VALUE`, or for a namespace that is a tenant alone, its name.
  std::string tenant_of(std::string_view ns, const Labels& labels) const;

  friend bool operator==(const Isolation&, const Isolation&) = default;
};

}  // namespace rollcall::watch
