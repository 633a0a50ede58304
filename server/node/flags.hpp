#pragma once

#include <string>
#include <vector>

#include "base/net/address.hpp"
#include "base/time.hpp"

namespace rollcall::node {

/// The flags of node-local-dns's program, node-cache, as they were given. The defaults are the same as there.
struct FlagTexts {
  std::string local_ips;
  std::string interface = "nodelocaldns";
  std::string sync_interval = "60s";
  std::string metrics_address = "0.0.0.0:9353";
  std::string prometheus_address = ":9253";
  std::string health_port = "8080";
  std::string base_corefile = "/etc/coredns/Corefile.base";
  std::string corefile = "/etc/Corefile";
  std::string kube_dns_folder = "/etc/kube-dns";
  std::string upstream_service = "kube-dns";
  bool sets_up_interface = true;
  bool sets_up_rules = true;
  bool skips_teardown = false;
  bool reloads_itself = false;

  friend bool operator==(const FlagTexts&, const FlagTexts&) = default;
};

struct Flags {
  /// Throws InputError, naming the flag.
  Flags(FlagTexts texts, uint16_t port);

  /// The variable in which Kubernetes gives the upstream Service's address.
  std::string upstream_variable() const;

  FlagTexts given;
  std::vector<Address> addresses;
  uint16_t dns_port;
  uint16_t health_port;
  Duration sync_interval;
  SocketAddress metrics_address;
};

}  // namespace rollcall::node
