#include "plugins/log/log.hpp"

#include <algorithm>
#include <utility>

#include "base/log/log_record.hpp"
#include "base/text.hpp"
#include "plugins/common/reply_kind.hpp"

namespace rollcall::dns {
namespace {

bool wants_class_of(const QueryLog::Rule& rule, const Exchange& exchange, bool was_dropped) {
  if (rule.successes && rule.denials && rule.errors) return true;
  const ReplyKind::Class klass = (was_dropped ? ReplyKind::of_dropped_query() : ReplyKind::of(exchange)).klass;
  return klass == ReplyKind::Class::success  ? rule.successes
         : klass == ReplyKind::Class::denial ? rule.denials
                                             : rule.errors;
}

}  // namespace

QueryLog::QueryLog(std::vector<Rule> rules, SocketAddress listener, Log log, size_t workers)
    : rules_(std::move(rules)), listener_(listener), log_(std::move(log)) {
  for (size_t i = 0; i < workers; ++i) lanes_.push_back(log_.lane(i));
}

void QueryLog::on_reply(const Exchange& exchange, std::string_view sent) const {
  const NameView name = exchange.query.question().name;
  const auto rule = std::ranges::find_if(rules_, [&](const Rule& each) { return each.names.contains(name); });
  if (rule != rules_.end() && wants_class_of(*rule, exchange, sent.empty()))
    write(rule->format, {exchange, sent, listener_});
}

void QueryLog::write(const LogFormat& format, const LogFormat::Subject& subject) const {
  const WorkerContext& worker = subject.exchange.worker;
  Log::Lane* const lane = lanes_[worker.index].get();
  if (lane == nullptr) return log_.write(Log::Level::info, format.expand(subject));

  LineBuffer line;
  if (log_.format() == Log::Format::json) {
    LineBuffer message;
    format.append(subject, message);
    open_json_record(line, "INFO", message.view(), worker.scheduler.wall_time());
    LogFormat::append_json_fields(subject, line);
    line.add('}');
  } else {
    line.add("[INFO] ");
    format.append(subject, line);
    const auto is_control = [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; };
    if (!format.is_printable() && std::ranges::any_of(line.view(), is_control))
      return lane->push(printable(line.view()) + "\n");
  }
  line.add('\n');
  lane->push(line.view());
}

Outcome DroppedQueryLog::serve(const Question& question, Exchange& exchange) const {
  const Outcome outcome = pass_on(question, exchange);
  if (outcome == Outcome::dropped && exchange.aliases == nullptr && !exchange.request.is_refresh)
    log_.on_reply(exchange, {});
  return outcome;
}

}  // namespace rollcall::dns
