#include "dns/handlers/load_balance.hpp"

namespace rollcall::dns {

Outcome LoadBalance::serve(const Question& question, Exchange& exchange) const {
  const Outcome outcome = pass_on(question, exchange);
  std::vector<Record>& records = exchange.reply.answer;

  // Fisher-Yates, started afresh with each run of one type.
  for (size_t first = 0, i = 1; i < records.size(); ++i) {
    const Type type = records[i].type;
    if (type != records[first].type) {
      first = i;
    } else if (type == Type::a || type == Type::aaaa || type == Type::mx) {
      std::swap(records[i], records[first + exchange.worker.random.below(i - first + 1)]);
    }
  }
  return outcome;
}

}  // namespace rollcall::dns
