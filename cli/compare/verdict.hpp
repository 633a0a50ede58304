#pragma once

#include "cli/compare/cluster_names.hpp"
#include "dns/forward/stub_client.hpp"

namespace rollcall::comparison {

/// One server's reply, normalised: without order, case, TTLs, and the SOA's serial and timers.
struct Observation {
  /// `reply` is a scratch buffer, reused because it is costly to allocate.
  static Observation read(const dns::UpstreamResult& result, const Query& query, dns::Reply& reply);

  /// Empty if there was no reply.
  std::optional<dns::Rcode> rcode = {};
  /// The answer section, sorted, with TTLs of 0.
  std::vector<dns::OwnedRecord> records = {};
  /// The longest TTL: how long the server may keep this cached.
  uint32_t lifetime = 0;
  /// The reply may have been truncated, so no records are kept.
  bool is_cut = false;
  std::string failure = {};

  /// Whether there was no reply, or an error. REFUSED does not count, since it is the server's policy.
  bool has_failed() const;
  bool says_the_same_as(const Observation& other) const;
  std::vector<std::string> to_lines() const;
};

/// The rule in docs/records.md under which Rollcall's answer differs from CoreDNS's, or nothing.
std::optional<std::string_view> find_rule(const Query& query, const Observation& coredns, const Observation& rollcall,
                                          const ClusterNames& cluster);

/// Whether the two replies look like round-robin answers for one external name.
bool look_like_rotation(const Query& query, const Observation& a, const Observation& b, bool have_varied,
                        const ClusterNames& cluster);

}  // namespace rollcall::comparison
