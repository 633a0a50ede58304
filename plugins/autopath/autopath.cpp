#include "plugins/autopath/autopath.hpp"

#include "dns/pipeline/router.hpp"

namespace rollcall::dns {

Outcome Autopath::try_candidate(const Question& candidate, const Question& question, Exchange& exchange) const {
  // A stub domain has its own server block, and the client's own query for this name would go there.
  const Block* block = exchange.router.find(candidate, exchange);
  if (block == nullptr || block == exchange.router.find(question, exchange)) return pass_on(candidate, exchange);
  const Exchange::Alias link{question.name, nullptr};
  Exchange inner = exchange;
  inner.aliases = &link;
  return block->serve(candidate, inner);
}

Outcome Autopath::serve(const Question& question, Exchange& exchange) const {
  Reply& reply = exchange.reply;
  const Outcome outcome = pass_on(question, exchange);
  if (outcome != Outcome::answered || reply.rcode != Rcode::name_error || !zones_.contains(question.name) ||
      !path_.first || exchange.aliases != nullptr)
    return outcome;
  const auto first = path_.first(question.name, exchange);
  if (!first || question.name == *first || !question.name.is_within(*first)) return outcome;

  const std::string_view stem = question.name.wire().substr(0, question.name.size() - first->size());
  for (size_t i = 0; i <= path_.rest.size(); ++i) {
    const NameView candidate(reply.keep({stem, (i < path_.rest.size() ? path_.rest[i].view() : NameView()).wire()}));
    if (candidate.size() > max_name_size) continue;
    reply.discard();
    const Outcome tried = try_candidate({candidate, question.type, question.klass}, question, exchange);
    if (tried == Outcome::waiting) return tried;
    if (reply.rcode == Rcode::name_error) continue;
    // Continuing after a failure could find a name that the client would never have reached. So the client must walk
    // its search list itself.
    if (reply.rcode != Rcode::no_error || tried == Outcome::dropped) break;

    const auto& timed = reply.answer.empty() ? reply.authority : reply.answer;
    reply.answer.insert(reply.answer.begin(),
                        {question.name, Type::cname, timed.empty() ? 0 : timed[0].ttl, candidate.wire()});
    reply.authentic_data = false;
    successes_->count(exchange);
    return Outcome::answered;
  }
  reply.discard();
  return pass_on(question, exchange);
}

}  // namespace rollcall::dns
