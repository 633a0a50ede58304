#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "watch/objects/objects.hpp"

// A model of the cluster's objects, and of the answers that follow from them. It shares no code with zones/.
namespace rollcall::simulation {

constexpr std::string_view tenant_label = "tenant";
constexpr std::string_view shared_namespace = "default";

/// What the API server holds at one moment.
struct ClusterState {
  struct Service {
    /// The cluster IP, or the endpoints of a headless Service.
    std::vector<Address> addresses;
    bool is_headless = false;
    bool is_shared = false;
    friend bool operator==(const Service&, const Service&) = default;
  };
  struct Pod {
    watch::Key key;
    bool is_on_host_network = false;
    friend bool operator==(const Pod&, const Pod&) = default;
  };

  /// The tenant of each namespace.
  std::map<std::string, std::string> tenants;
  std::map<watch::Key, Service> services;
  std::map<Address, Pod> pods;
};

/// The events that a watch reports between two states.
std::vector<watch::Change> changes_between(const ClusterState& before, const ClusterState& after);

/// A question that pods ask.
struct Lookup {
  enum class Kind { service, reverse, external };
  Kind kind;
  std::string name;
  watch::Key service = {};
  /// It has an EDNS option, so a node cache must relay it every time.
  bool has_option = false;
};

/// A reply, reduced to what the oracle compares.
struct Answer {
  enum class Kind { records, no_such_name, failure };
  Kind kind = Kind::failure;
  /// Sorted. A PTR answer has none.
  std::vector<Address> addresses = {};

  std::string to_string() const;
  friend bool operator==(const Answer&, const Answer&) = default;
};

/// The cluster IP of the Service `default/api`, which never changes. The reverse lookup asks about it.
Address api_address();
/// The address of every external name.
Address external_address();

/// What a replica that holds `state` should answer. `state` is null if it has not synced, and `client` is null if it
/// does not know who asks.
Answer expected_answer(const ClusterState* state, bool isolates, const Address* client, const Lookup& lookup);

}  // namespace rollcall::simulation
