#pragma once

#include <array>
#include <memory>

#include "dns/pipeline/event_counter.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `acl`: the first rule that matches decides, and a query that none matches is allowed.
///
/// CoreDNS judged a question before `rewrite` up to 1.14.1, and since then after it. Here both must pass, so that no
/// change of image lifts a block.
class Acl final : public Handler {
 public:
  enum class Action { allow, block, filter, drop };
  struct Rule {
    ZoneList zones;
    Action action = Action::allow;
    /// An empty list matches everything.
    std::vector<Type> types = {};
    std::vector<Subnet> sources = {};
    /// If not, `zones` are the server block's.
    bool names_zones = true;

    bool matches(const Question& question, const Request& request) const;
  };

  /// By Action.
  using Counters = std::array<std::shared_ptr<EventCounter>, 4>;

  Acl(std::vector<Rule> rules, Counters counters) : rules_(std::move(rules)), counters_(std::move(counters)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  /// The first rule that matches, unless it allows the question.
  const Rule* denial_of(const Question& question, const Request& request) const;

  std::vector<Rule> rules_;
  Counters counters_;
};

}  // namespace rollcall::dns
