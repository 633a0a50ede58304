#pragma once

#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `acl`: the first rule that matches decides, and a query that none matches is allowed.
class Acl final : public Handler {
 public:
  enum class Action { allow, block, filter, drop };
  struct Rule {
    ZoneList zones;
    Action action = Action::allow;
    /// An empty list matches everything.
    std::vector<Type> types = {};
    std::vector<Subnet> sources = {};
  };

  explicit Acl(std::vector<Rule> rules) : rules_(std::move(rules)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  std::vector<Rule> rules_;
};

}  // namespace rollcall::dns
