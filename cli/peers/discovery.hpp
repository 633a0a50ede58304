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
  /// Returns nothing unless the first label is the hostname of a pod of a StatefulSet or an Indexed Job.
  std::optional<int> ordinal() const;
};

/// The names of the StatefulSets and Indexed Jobs that the peers belong to.
std::set<std::string> sets_among(const std::vector<Peer>& peers);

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
  /// There may be more peers than these, and their addresses may be missing.
  bool is_sample = false;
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
  /// How many queries resolve() has in flight at once.
  static constexpr size_t batch_size = 32;
  /// With `any`, a name is asked for its IPv6 addresses only if it exists and has no IPv4 address.
  enum class Families { any, both };

  explicit Discovery(Target target);

  /// Throws LookupFailure, or InputError if the name is not a headless Service's.
  Membership look_up();
  /// Returns the Service's full name if /etc/hosts, which the kubelet writes, has `host` under that Service.
  std::optional<std::string> own_service(const std::string& host) const;
  /// Has look_up() fill in `metrics_ports`, which takes more queries.
  void tell_metrics_ports_apart() { finds_metrics_ports_ = true; }
  /// Lets look_up() return a sample where the whole list does not fit in a reply, or would take many queries.
  void accept_samples() { accepts_samples_ = true; }
  /// Returns a peer for each name, in order. It has no addresses if the name does not resolve. Throws LookupFailure.
  std::vector<Peer> resolve(const std::vector<std::string>& names, Families families) const;
  /// Returns the name under the Service that the address points to. Throws LookupFailure.
  std::optional<std::string> name_at(const Address& address, const std::string& service) const;

 private:
  /// Adds the addresses of one type to each peer, and returns the peers whose names exist.
  std::vector<Peer*> add_addresses(const std::vector<Peer*>& peers, dns::Type type) const;
  /// Makes a truncated reply count as an answer, if samples are accepted.
  dns::Answer as_sample(dns::Answer answer);
  dns::Answer query(const dns::Name& name, dns::Type type) const;
  /// Like query(), but throws LookupFailure unless the answer is conclusive.
  dns::Answer ask(const dns::Name& name, dns::Type type);
  std::vector<Peer> members_of(const dns::Name& service, const dns::Answer& all_ports);
  std::vector<Address> addresses_of(const dns::Name& name);
  std::vector<Peer> from_targets(const dns::Name& service, const dns::Answer& answer);
  std::vector<Peer> from_addresses(const dns::Name& service);
  std::set<uint16_t> find_metrics_ports(const dns::Name& service);
  dns::Answer ask_for_port(const dns::Name& service);

  std::vector<dns::Name> candidates_;
  Target target_;
  bool finds_metrics_ports_ = false;
  bool accepts_samples_ = false;
  /// Whether the lookup in progress has left anything out.
  bool is_sample_ = false;
};

}  // namespace rollcall::peers
