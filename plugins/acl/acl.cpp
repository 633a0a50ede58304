#include "plugins/acl/acl.hpp"

#include <algorithm>

namespace rollcall::dns {

bool Acl::Rule::matches(const Question& question, const Request& request) const {
  return zones.contains(question.name) && (types.empty() || std::ranges::count(types, question.type) > 0) &&
         (sources.empty() || std::ranges::any_of(sources, [&](const Subnet& subnet) {
            return subnet.contains(request.client_address());
          }));
}

const Acl::Rule* Acl::blocking_rule(const Question& question, const Request& request) const {
  const auto rule = std::ranges::find_if(rules_, [&](const Rule& each) { return each.matches(question, request); });
  return rule == rules_.end() || rule->action == Action::allow ? nullptr : &*rule;
}

Outcome Acl::serve(const Question& question, Exchange& exchange) const {
  const Request& request = exchange.request;
  const Rule* rule = blocking_rule(question, request);
  const NameView matched_name =
      rule == nullptr && exchange.before_rewrite != nullptr ? exchange.before_rewrite->name : question.name;
  if (rule == nullptr && exchange.before_rewrite != nullptr && *exchange.before_rewrite != question) {
    rule = blocking_rule(*exchange.before_rewrite, request);
    // A catch-all rule does not override the rule that has just allowed the rewritten question.
    if (rule != nullptr && !rule->has_own_zones && rule->matches(question, request)) rule = nullptr;
  }
  if (rule == nullptr) {
    counters_[static_cast<size_t>(Action::allow)]->count(exchange);
    return pass_on(question, exchange);
  }
  counters_.at(static_cast<size_t>(rule->action))
      ->count(exchange, {{"zone", rule->zones.match(matched_name).value_or(NameView()).to_text()}});
  if (rule->action == Action::drop) return Outcome::dropped;

  constexpr ExtendedError blocked{15, ""};
  constexpr ExtendedError filtered{17, ""};
  exchange.reply.fail(rule->action == Action::block ? Rcode::refused : Rcode::no_error, "acl");
  exchange.reply.extended_error = rule->action == Action::block ? blocked : filtered;
  return Outcome::answered;
}

}  // namespace rollcall::dns
