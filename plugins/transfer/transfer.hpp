#pragma once

#include "base/log/log.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/pipeline/zone_source.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `transfer`: sends whole zones (RFC 5936). An IXFR that is behind gets the whole zone too, as RFC 1995 allows.
class Transfer final : public Handler {
 public:
  struct Rule {
    ZoneList zones;
    std::vector<SocketAddress> secondaries = {};
    bool allows_all = false;
    /// The source address for NOTIFY messages.
    std::optional<Address> source = {};
  };

  Transfer(std::vector<Rule> rules, Log log) : rules_(std::move(rules)), log_(std::move(log)) {}
  /// Call this before the handler serves.
  void set_sources(std::vector<const ZoneSource*> sources) { sources_ = std::move(sources); }
  /// Returns the rule with the longest zone that contains `name`, or null.
  const Rule* rule_for(NameView name) const;

  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  std::vector<Rule> rules_;
  Log log_;
  std::vector<const ZoneSource*> sources_;
};

}  // namespace rollcall::dns
