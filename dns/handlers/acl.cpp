#include "dns/handlers/acl.hpp"

#include <algorithm>

namespace rollcall::dns {

Outcome Acl::serve(const Question& question, Exchange& exchange) const {
  const auto from_client = [&](const Subnet& subnet) {
    return subnet.contains(exchange.request.arrival.client.address);
  };
  const auto rule = std::find_if(rules_.begin(), rules_.end(), [&](const Rule& r) {
    return r.zones.contains(question.name) &&
           (r.types.empty() || std::count(r.types.begin(), r.types.end(), question.type) > 0) &&
           (r.sources.empty() || std::any_of(r.sources.begin(), r.sources.end(), from_client));
  });
  if (rule == rules_.end() || rule->action == Action::allow) return pass_on(question, exchange);
  if (rule->action == Action::drop) return Outcome::dropped;

  constexpr ExtendedError blocked{15, ""};
  constexpr ExtendedError filtered{17, ""};
  exchange.reply.fail(rule->action == Action::block ? Rcode::refused : Rcode::no_error, "acl");
  exchange.reply.extended_error = rule->action == Action::block ? blocked : filtered;
  return Outcome::answered;
}

}  // namespace rollcall::dns
