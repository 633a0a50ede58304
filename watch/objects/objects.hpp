#pragma once

#include <algorithm>
#include <memory>
#include <variant>

#include "base/net/address.hpp"
#include "base/time.hpp"
#include "watch/objects/endpoint_list.hpp"
#include "watch/objects/kind.hpp"
#include "watch/objects/labels.hpp"
#include "watch/objects/packed_document.hpp"

// Slim views of API objects: the fields that we use, and no others.
namespace rollcall::watch {

/// How much of an object is decoded. `usual` is enough for ordinary Service records.
/// `full` adds the fields that are seldom needed: external addresses, endpoints' zones, and pods' unnamed ports.
/// `imported` reads a slice as belonging to a ServiceImport, and works only with protobuf.
enum class Detail { usual, full, imported };

enum class Protocol : uint8_t { tcp, udp, sctp };

/// An empty string means TCP, which is the API's default.
std::optional<Protocol> parse_protocol(std::string_view text);
std::string_view to_string(Protocol protocol);

struct Port {
  std::string name;
  Protocol protocol = Protocol::tcp;
  uint16_t number = 0;

  friend auto operator<=>(const Port&, const Port&) = default;
};

struct Namespace {
  Labels labels = {};

  friend bool operator==(const Namespace&, const Namespace&) = default;
};

struct ServicePort {
  Port port;
  /// Where the pods listen: a container port's name, or else a number.
  std::string target_name = {};
  uint16_t target_number = 0;

  friend bool operator==(const ServicePort&, const ServicePort&) = default;
};

struct Service {
  enum class Type : uint8_t { cluster_ip, headless, external_name };

  Type type = Type::cluster_ip;
  bool publish_not_ready = false;
  bool has_ipv4 = false;
  bool has_ipv6 = false;
  std::vector<Address> cluster_ips;
  std::vector<ServicePort> ports;
  std::string external_name;
  Labels selector;
  /// Its `externalIPs`, then its load balancers' addresses or host names.
  std::vector<std::string> external_addresses;
  /// Whether the Service has the annotation that makes it visible to every tenant.
  bool is_shared = false;

  friend bool operator==(const Service&, const Service&) = default;
};

struct EndpointSlice {
  /// The name of its Service, or empty.
  std::string service;
  std::vector<Port> ports;
  EndpointList endpoints;
  /// When the change that led to this version happened, if the slice's controller has recorded that.
  std::optional<WallTime> triggered;
  uint64_t version = 0;

  friend bool operator==(const EndpointSlice&, const EndpointSlice&) = default;
};

struct Owner {
  std::string api_version;
  std::string kind;
  std::string name;
  std::string uid;
  bool is_controller = false;
  bool blocks_deletion = false;

  /// The group counts too: OpenKruise, for one, has a StatefulSet of its own.
  bool is(Kind wanted) const { return kind == info(wanted).name && group_of(api_version) == info(wanted).group(); }
  friend bool operator==(const Owner&, const Owner&) = default;
};

/// What controllers read of any object's metadata.
struct Meta {
  std::string uid;
  /// The resource version, which is ordered within a kind.
  uint64_t version = 0;
  Labels labels;
  std::vector<Owner> owners;
  WallTime created;
  /// The `deletionTimestamp`, which is set while the object is being deleted.
  std::optional<WallTime> deletion;

  /// Returns the owner that is its controller, or null.
  const Owner* controller() const;
  bool is_controlled_by(std::string_view owner_uid) const {
    return controller() != nullptr && controller()->uid == owner_uid;
  }

  friend bool operator==(const Meta&, const Meta&) = default;
};

struct Pod : Meta {
  enum class Phase : uint8_t { pending, running, succeeded, failed, unknown };
  static constexpr uint16_t dns_port = 53;

  std::string hostname;
  std::string subdomain;
  /// The primary address comes first.
  std::vector<Address> addresses;
  /// The ports of the containers, then of the sidecars. Without Detail::full, the only unnamed port that is included
  /// is 53.
  std::vector<Port> ports;
  Phase phase = Phase::pending;
  bool ready = false;
  /// Whether the pod is off the host's network and has the kubelet's default search list, so that its address reveals
  /// which domains it searches.
  bool has_usual_search_path = true;
  bool is_on_host_network = false;
  std::optional<WallTime> started;
  std::optional<WallTime> readiness_changed;
  /// Read from JSON only, since ReplicaSets are run only in the embedded cluster.
  int deletion_cost = 0;

  /// Whether a pod that is read without Detail::full keeps this port.
  static bool needs_port(const Port& port) { return !port.name.empty() || port.number == dns_port; }
  bool declares_dns_port() const { return std::ranges::count(ports, dns_port, &Port::number) > 0; }
  void declare_dns_port() { ports.push_back({"", Protocol::udp, dns_port}); }
  bool has_finished() const { return phase == Phase::succeeded || phase == Phase::failed; }
  /// Whether its addresses are still its own. A finished pod's may have been given to another.
  bool holds_addresses() const { return !addresses.empty() && !has_finished() && phase != Phase::unknown; }

  friend bool operator==(const Pod&, const Pod&) = default;
};

Pod::Phase parse_phase(std::string_view text);

struct Gone {
  /// Whether the object still exists, and has only stopped matching the watch's selector.
  bool still_exists = false;
  friend bool operator==(const Gone&, const Gone&) = default;
};

using Object = std::variant<Gone, Namespace, Service, EndpointSlice, Pod, Document, PackedDocument>;

/// An object's new state.
struct Change {
  Ref ref;
  Object object;
  /// When a watch read it from the network.
  std::optional<Instant> arrived = {};

  bool is_deletion() const { return std::holds_alternative<Gone>(object); }
};

}  // namespace rollcall::watch
