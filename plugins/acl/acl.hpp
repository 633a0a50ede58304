#pragma once

#include <array>
#include <memory>

#include "dns/pipeline/event_counter.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `acl`: the first matching rule decides, and a query that matches no rule is allowed.
///
/// Up to version 1.14.1, CoreDNS checked a question before `rewrite`. Later versions check it afterwards. Here both
/// forms must pass, so that switching from either version never unblocks a query.
class Acl final : public Handler {
 public:
  enum class Action { allow, block, filter, drop };
  struct Rule {
    ZoneList zones;
    Action action = Action::allow;
    /// An empty list matches everything.
    std::vector<Type> types = {};
    std::vector<Subnet> sources = {};
    /// False if the rule lists no zones, in which case `zones` are those of the server block.
    bool has_own_zones = true;

    bool matches(const Question& question, const Request& request) const;
  };

  /// One counter for each Action.
  using Counters = std::array<std::shared_ptr<EventCounter>, 4>;

  Acl(std::vector<Rule> rules, Counters counters) : rules_(std::move(rules)), counters_(std::move(counters)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  /// Returns the first matching rule, or null if no rule matches or that rule allows the question.
  const Rule* blocking_rule(const Question& question, const Request& request) const;

  std::vector<Rule> rules_;
  Counters counters_;
};

}  // namespace rollcall::dns
