#pragma once

#include <map>

#include "dns/wire/presentation.hpp"
#include "dns/wire/reply.hpp"

namespace rollcall::dns {

/// The records of a zone file, looked up by the rules of RFC 1034 section 4.3.2.
class ZoneData {
 public:
  /// Throws InputError, naming `path`, for what ldns lets through: no SOA, or owners outside the zone.
  ZoneData(Name origin, std::vector<OwnedRecord> records, const std::string& path);

  /// Fills in `reply` for a name within the zone. If the name is an alias, returns its CNAME instead.
  std::optional<Record> look_up(const Question& question, Reply& reply) const;

 private:
  using Node = std::vector<OwnedRecord>;

  const Node* find(NameView name) const;
  void add(NameView name, Type type, std::vector<Record>& section, Reply& reply) const;
  void add_glue(const std::vector<Record>& section, Reply& reply) const;
  bool refer(const Question& question, Reply& reply) const;
  const Node* find_or_expand_wildcard(NameView name, Reply& reply) const;

  Name origin_;
  /// Names that only have others below them are here too, with no records.
  std::map<std::string, Node, std::less<>> nodes_;
};

}  // namespace rollcall::dns
