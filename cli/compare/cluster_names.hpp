#pragma once

#include <functional>
#include <set>
#include <vector>

#include <boost/unordered/unordered_flat_set.hpp>

#include "dns/wire/protocol.hpp"
#include "watch/objects/objects.hpp"

namespace rollcall::comparison {

struct Query {
  dns::Name name;
  dns::Type type = dns::Type::a;

  size_t digest() const { return std::hash<std::string_view>()(name.view().wire()) + static_cast<size_t>(type); }
  friend auto operator<=>(const Query&, const Query&) = default;
};

/// The names that a cluster's objects imply, derived independently of the code that serves them.
///
/// `compare` runs inside a DNS pod, and shares its memory limit. So queries are generated as they are needed, and for
/// most names only a hash is kept.
class ClusterNames {
 public:
  /// Uses the Services and EndpointSlices among `objects`.
  ClusterNames(dns::Name zone, std::vector<watch::Change> objects);

  /// Visits a query for every name, and for near misses. Some are visited more than once.
  void for_each_query(const std::function<void(const Query&)>& visit) const;
  /// The number of distinct queries.
  size_t query_count() const { return query_count_; }
  const dns::Name& zone() const { return zone_; }
  /// The Services' own names. `kubernetes.default` is left out if there are others, since every cluster has it.
  const std::set<dns::Name>& services() const { return services_; }
  /// Whether the name has records, or is an empty non-terminal.
  bool is_live(const dns::Name& name) const { return live_.contains(digest_of(name)); }
  /// Whether it is a Service's or an endpoint's name that resolves, and not a CNAME.
  bool has_addresses(const dns::Name& name) const { return with_addresses_.contains(digest_of(name)); }
  bool is_external_name(const dns::Name& name) const { return external_names_.contains(digest_of(name)); }
  /// Whether the address that `reverse_name` spells is one of `target`'s.
  bool may_point_to(const dns::Name& reverse_name, const dns::Name& target) const {
    return ptrs_.contains(digest_of(reverse_name, target));
  }

 private:
  using Digests = boost::unordered_flat_set<size_t>;

  static size_t digest_of(dns::NameView name) { return std::hash<std::string_view>()(name.wire()); }
  static size_t digest_of(dns::NameView from, dns::NameView to) { return digest_of(from) * 31 + digest_of(to); }

  dns::Name zone_;
  std::vector<watch::Change> objects_;
  size_t query_count_ = 0;
  std::set<dns::Name> services_;
  Digests live_;
  Digests with_addresses_;
  Digests external_names_;
  Digests ptrs_;
};

}  // namespace rollcall::comparison
