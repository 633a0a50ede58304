#pragma once

#include <functional>

#include "cli/compare/cluster_names.hpp"
#include "cli/compare/rewritten_names.hpp"
#include "server/corefile/parser.hpp"

namespace rollcall::comparison {

/// The names that a Corefile's `hosts`, `file`, `k8s_external`, `multicluster`, `rewrite` and stub zones define. Other
/// directives are ignored, so the file may be one that only CoreDNS can run.
class CorefileNames {
 public:
  /// Reads the files that it names. Throws InputError.
  explicit CorefileNames(const corefile::Corefile& corefile);

  /// Also visits the names that rules rewrite to those of `cluster`. Some questions may come twice.
  void for_each_query(const ClusterNames& cluster, const std::function<void(const Query&)>& visit) const;
  bool has_multicluster_zones() const { return !multicluster_zones_.empty(); }
  /// Adds a ServiceImport's name in each `multicluster` zone.
  void add_import(const watch::Key& service);
  /// One warning for each line whose names cannot be compared.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void add_block(const corefile::ServerBlock& block);
  void add_zones(const dns::ZoneList& zones);
  void add_hosts(const corefile::Directive& line, const std::string& root);
  void add_hosts_entry(std::string_view entry);
  void add_zone_file(const std::string& path, const dns::Name& origin);
  void add_rule(const corefile::Directive& line);
  /// A wildcard is replaced by a name that it covers.
  void add(const dns::Name& name, std::initializer_list<dns::Type> types);

  std::set<Query> queries_;
  std::set<dns::Name> external_zones_;
  std::set<dns::Name> multicluster_zones_;
  std::vector<RewrittenNames> rules_;
  std::vector<std::string> warnings_;
};

}  // namespace rollcall::comparison
