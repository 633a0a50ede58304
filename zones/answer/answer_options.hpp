#pragma once

#include <optional>
#include <set>

#include "base/net/address.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::zones {

enum class PodMode { disabled, insecure, verified };

/// The options of the `kubernetes` block that decide how records are served.
struct AnswerOptions {
  dns::ZoneList zones;
  /// The first forward zone, into which reverse names point.
  dns::Name primary_zone;
  /// In these zones, a query for a name that does not exist goes on to the next handler.
  dns::ZoneList fallthrough;
  PodMode pods = PodMode::disabled;
  uint32_t ttl = 5;
  uint32_t member_ttl = 5;
  uint32_t member_negative_ttl = 1;
  /// Where this server can be reached, for NS records.
  std::vector<Address> own_addresses;
  bool explain_denials = true;
  bool zonal = false;
  /// Members are named `host.cluster`.
  bool imported = false;
  /// These are in wire format. The first stands between a namespace and the zone. The other two precede the zone in the
  /// SOA's server and mailbox names.
  std::string services_label = "\3svc";
  std::string server_labels = "\2ns\3dns";
  std::string mailbox_labels = "\012hostmaster";

  /// Set for `k8s_external`. As in CoreDNS, its SRV and CNAME records have the TTL of `kubernetes`, which is
  /// `target_ttl`.
  bool is_external = false;
  std::optional<uint32_t> target_ttl = {};

  /// Whether a name with these labels before the zone is at or below the parent of the name server's name, such as
  /// `dns.ZONE`.
  bool is_reserved(std::string_view labels) const {
    const std::string_view parent = std::string_view(server_labels).substr(1 + static_cast<uint8_t>(server_labels[0]));
    while (labels.size() > parent.size()) labels.remove_prefix(1 + static_cast<uint8_t>(labels[0]));
    return !parent.empty() && labels == parent;
  }
};

}  // namespace rollcall::zones
