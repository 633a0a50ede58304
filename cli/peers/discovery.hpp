#pragma once

#include <set>

#include "dns/forward/stub_client.hpp"

namespace rollcall::peers {

struct Peer {
  /// The peer's name without the final dot, or its address if no name is known.
  std::string name;
  std::vector<Address> addresses = {};
  std::set<uint16_t> ports = {};
  /// The ports whose names suggest that they serve metrics.
  std::set<uint16_t> metrics_ports = {};

  std::string host() const { return Address::parse(name) ? name : name.substr(0, name.find('.')); }
  /// Returns nothing unless the first label is a StatefulSet pod's name.
  std::optional<int> ordinal() const;
};

/// The result of one lookup of a headless Service.
struct Membership {
  /// The Service's full name.
  std::string service;
  /// False after a plain NXDOMAIN, which may mean either a misspelt name or a Service without ready pods.
  bool is_known_to_exist = false;
  /// In ordinal order.
  std::vector<Peer> peers = {};
  /// Pods whose ordinals are outside `--replicas`. They still reveal the StatefulSet's name and ports.
  std::vector<Peer> outside_range = {};
};

/// A lookup got no conclusive answer, so the membership is unknown.
class LookupFailure : public std::runtime_error {
  using runtime_error::runtime_error;
};

/// What to look up, and on which servers.
struct Target {
  /// A valid name, full or short.
  std::string service;
  /// If set, only this port's SRV records are used.
  std::string port_name = {};
  /// The user gave the name of the SRV records themselves. Outside Kubernetes, the Service's own name may have none.
  bool is_srv_name = false;
  /// These servers are asked for the name as given. If there are none, resolv.conf supplies the servers and the search
  /// list.
  std::vector<SocketAddress> servers = {};
};

class Discovery {
 public:
  explicit Discovery(Target target);

  /// Throws LookupFailure, or InputError if the name is not a headless Service's.
  Membership look_up();
  /// Returns the Service's full name if /etc/hosts, which the kubelet writes, has `host` under that Service.
  std::optional<std::string> own_service(const std::string& host) const;
  /// Has look_up() fill in `metrics_ports`, which takes more queries.
  void tell_metrics_ports_apart() { finds_metrics_ports_ = true; }

 private:
  dns::Answer query(const dns::Name& name, dns::Type type) const;
  /// Like query(), but throws LookupFailure unless the answer is conclusive.
  dns::Answer ask(const dns::Name& name, dns::Type type) const;
  std::vector<Peer> members_of(const dns::Name& service, const dns::Answer& all_ports);
  std::vector<Address> addresses_of(const dns::Name& name);
  std::vector<Peer> from_targets(const dns::Name& service, const dns::Answer& answer);
  std::vector<Peer> from_addresses(const dns::Name& service);
  std::set<uint16_t> find_metrics_ports(const dns::Name& service);
  dns::Answer ask_for_port(const dns::Name& service);

  std::vector<dns::Name> candidates_;
  Target target_;
  bool finds_metrics_ports_ = false;
};

}  // namespace rollcall::peers
