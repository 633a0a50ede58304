#include "plugins/template/template.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "dns/pipeline/router.hpp"
#include "dns/wire/master_file.hpp"
#include "dns/wire/repeats.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

constexpr std::string_view source_name = "template";

EventCounter::Labels template_labels(const RecordTemplate::Values& values) {
  // Unnamed types share one label, so that a client cannot create 65,536 time series.
  return {{"zone", values.zone},
          {"class", values.klass},
          {"type", values.type.starts_with("TYPE") ? "other" : values.type}};
}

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
  const auto serve_with = [&](const Pattern& pattern, const Pattern::Groups& groups) {
    return serve_match(question,
                       {name, zone->to_text(), to_text(question.klass == Class::any ? options_.klass : question.klass),
                        to_text(question.type == Type::any ? options_.type : question.type), exchange, pattern, groups},
                       exchange);
  };
  if (options_.patterns.empty()) return serve_with(everything_, {name});
  for (const Pattern& pattern : options_.patterns) {
    if (const auto groups = pattern.search(name)) return serve_with(pattern, *groups);
  }
  return decline(question, exchange);
}

Outcome Template::serve_match(const Question& question, RecordTemplate::Values values, Exchange& exchange) const {
  bool holds = false;
  try {
    holds = evaluate(question, values);
  } catch (const InputError& error) {
    exchange.reply.fail(Rcode::server_failure, source_name, error.what());
    return Outcome::answered;
  }
  if (!holds) return decline(question, exchange);
  counters_.matches->count(exchange, template_labels(values));
  return respond(question, values, exchange);
}

bool Template::evaluate(const Question& question, RecordTemplate::Values& values) const {
  std::vector<Expression::Value> known;
  const auto run = [&](const Expression& expression) {
    return expression.evaluate({question, values.exchange, listener_, known, &values.pattern, values.groups});
  };
  for (const auto& [name, expression] : options_.variables) {
    known.push_back(run(expression));
    values.variables[name] = Expression::flatten(known.back());
  }
  return std::ranges::all_of(options_.conditions,
                             [&](const Expression& each) { return run(each) == Expression::Value(true); });
}

Outcome Template::decline(const Question& question, Exchange& exchange) const {
  if (options_.fallthrough.contains(question.name)) return pass_on(question, exchange);
  exchange.reply.fail(Rcode::server_failure, source_name);
  return Outcome::answered;
}

Record Template::render(const RecordTemplate& line, const char* section, const RecordTemplate::Values& values) const {
  std::optional<std::string> text;
  try {
    text = line.render(values);
    return values.exchange.reply.keep(parse_record(*text).view());
  } catch (const InputError&) {
    EventCounter::Labels labels = template_labels(values);
    labels["section"] = section;
    labels["template"] = line.text();
    (text ? counters_.record_failures : counters_.template_failures)->count(values.exchange, labels);
    throw;
  }
}

Outcome Template::respond(const Question& question, const RecordTemplate::Values& values, Exchange& exchange) const {
  Reply& reply = exchange.reply;
  if (options_.rcode == Rcode::server_failure) {
    reply.fail(Rcode::server_failure, source_name);
    if (options_.error_code) reply.extended_error = {*options_.error_code, options_.error_text};
    return Outcome::answered;
  }

  try {
    // The answers are collected separately, because following a CNAME resets the reply.
    std::vector<Record> answers;
    for (const RecordTemplate& line : options_.sections[0]) {
      const Record record = answers.emplace_back(render(line, "answer", values));
      if (record.type != Type::cname || (question.type != Type::a && question.type != Type::aaaa)) continue;
      if (resolve_target(record, question, exchange) == Outcome::waiting) return Outcome::waiting;
      if (is_error(reply.rcode)) {
        reply.source = source_name;
        return Outcome::answered;
      }
      answers.insert(answers.end(), reply.answer.begin(), reply.answer.end());
    }
    const bool truncated = reply.truncated;
    reply.discard();
    reply.truncated = truncated;
    reply.answer.assign(answers.begin(), answers.end());
    for (const RecordTemplate& line : options_.sections[1])
      reply.authority.push_back(render(line, "authority", values));
    for (const RecordTemplate& line : options_.sections[2])
      reply.additional.push_back(render(line, "additional", values));
    for (auto* section : reply.sections()) drop_repeats(*section);
  } catch (const InputError& error) {
    reply.fail(Rcode::server_failure, source_name, error.what());
    return Outcome::answered;
  }
  reply.rcode = options_.rcode;
  reply.authoritative = true;
  reply.source = source_name;
  if (options_.error_code) reply.extended_error = {*options_.error_code, options_.error_text};
  return Outcome::answered;
}

}  // namespace rollcall::dns
