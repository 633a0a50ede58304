#pragma once

#include <map>

#include "dns/wire/presentation.hpp"
#include "dns/wire/reply.hpp"

namespace rollcall::dns {

/// The records of a zone file, looked up by the rules of RFC 1034 section 4.3.2.
class ZoneData {
 public:
  enum class Found {
    /// The reply is complete. It is an answer, NODATA or a referral.
    complete,
    /// The name does not exist, or is an empty non-terminal.
    no_name,
    /// The answer section ends in a CNAME whose target is not in the file.
    external_cname,
    /// The CNAMEs form a loop, or the chain is too long.
    cname_loop,
    /// The file does not exist yet.
    no_zone,
  };

  /// The first of `records` must be the zone's only SOA record. As in CoreDNS, its owner need not be `origin`. Throws
  /// an InputError that names `path` if there is no SOA.
  ZoneData(Name origin, std::vector<OwnedRecord> records, const std::string& path);

  /// Makes a zone whose file does not exist yet. It has no SOA.
  ZoneData() = default;
  bool is_loaded() const { return !nodes_.empty(); }
  /// Whether the zone has a DNAME record. A CNAME chain can pass through the same DNAME twice, which repeats it in the
  /// reply.
  bool has_dnames() const { return has_dnames_; }

  /// Fills in `reply` for a name within the zone. If a wildcard matched, `wildcard` is set to its owner name.
  Found look_up(const Question& question, Reply& reply, std::optional<NameView>& wildcard) const;
  /// Fills in the authority section, with the SOA for a negative answer and otherwise with the zone's NS records.
  void add_authority(bool is_negative, Reply& reply) const;

  using Node = std::vector<OwnedRecord>;
  using Nodes = std::map<std::string, Node, std::less<>>;
  const Nodes& nodes() const { return nodes_; }
  const OwnedRecord& soa() const { return soa_; }

 private:
  const Node* find(NameView name) const;
  const Node* find_or_expand_wildcard(NameView name, Reply& reply) const;
  void add(NameView name, Type type, std::vector<Record>& section, Reply& reply) const;
  void add_glue(const std::vector<Record>& section, Reply& reply) const;
  /// Completes a reply once the CNAME chain has reached its last name.
  Found finish(Type type, Reply& reply) const;
  Found answer_negatively(bool exists, Reply& reply) const;
  /// Adds the DNAME above `name` and the CNAME that it implies, and returns that CNAME's target (RFC 6672).
  std::optional<NameView> apply_dname(NameView name, Reply& reply) const;
  bool add_referral(NameView name, Type type, Reply& reply) const;

  Name origin_;
  OwnedRecord soa_;
  /// Empty non-terminals are included, without records. So are names outside the zone, which are used only as CNAME
  /// targets.
  Nodes nodes_;
  bool has_dnames_ = false;
};

}  // namespace rollcall::dns
