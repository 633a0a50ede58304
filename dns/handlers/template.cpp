#include "dns/handlers/template.hpp"

#include "base/error.hpp"
#include "dns/pipeline/router.hpp"
#include "dns/wire/presentation.hpp"

namespace rollcall::dns {
namespace {

constexpr std::string_view source_name = "template";

template <typename Code>
bool covers(Code ours, Code asked) {
  return ours == Code::any || asked == Code::any || ours == asked;
}

}  // namespace

Outcome Template::serve(const Question& question, Exchange& exchange) const {
  const auto zone = options_.zones.match(question.name);
  if (!zone || !covers(options_.klass, question.klass) || !covers(options_.type, question.type))
    return pass_on(question, exchange);

  const NameText name(question.name);
  if (options_.patterns.empty()) return respond(question, *zone, name, everything_, {name}, exchange);
  for (const Pattern& pattern : options_.patterns) {
    if (const auto groups = pattern.search(name)) return respond(question, *zone, name, pattern, *groups, exchange);
  }
  if (options_.fallthrough.contains(question.name)) return pass_on(question, exchange);
  exchange.reply.fail(Rcode::server_failure, source_name);
  return Outcome::answered;
}

Outcome Template::respond(const Question& question, NameView zone, std::string_view name, const Pattern& pattern,
                          const Pattern::Groups& groups, Exchange& exchange) const {
  Reply& reply = exchange.reply;
  try {
    for (size_t section = 0; section < options_.sections.size(); ++section) {
      for (const RecordTemplate& line : options_.sections[section]) {
        const OwnedRecord record = parse_record(
            line.render({name, zone.to_text(), to_text(question.klass == Class::any ? options_.klass : question.klass),
                         to_text(question.type == Type::any ? options_.type : question.type),
                         exchange.request.arrival.client.address.to_string(), pattern, groups}));
        reply.sections()[section]->push_back(reply.keep(record.view()));
      }
    }
  } catch (const InputError& error) {
    reply.fail(Rcode::server_failure, source_name, error.what());
    return Outcome::answered;
  }

  reply.rcode = options_.rcode;
  reply.authoritative = true;
  reply.source = source_name;
  if (options_.error_code) reply.extended_error = {*options_.error_code, options_.error_text};
  const bool is_alias = reply.answer.size() == 1 && reply.answer[0].type == Type::cname;
  if (!is_alias || (question.type != Type::a && question.type != Type::aaaa)) return Outcome::answered;
  return answer_with_alias(reply.answer[0], question, exchange);
}

}  // namespace rollcall::dns
