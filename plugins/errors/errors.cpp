#include "plugins/errors/errors.hpp"

#include "dns/wire/presentation.hpp"

namespace rollcall::dns {

bool Consolidation::take(std::string_view failure, const std::string& line) {
  if (!options_.pattern.search(failure)) return false;
  if (++count_ == 1 && options_.show_first) log_.write(options_.level, line);
  return true;
}

void Consolidation::flush() {
  const uint64_t count = count_.exchange(0);
  if (count <= (options_.show_first ? 1 : 0)) return;
  log_.write(options_.level, fmt::format("plugin/errors: {} errors like '{}' occurred in last {}", count,
                                         options_.pattern.text(), format_duration(options_.period)));
}

void ErrorLog::on_reply(const Exchange& exchange, std::string_view /*sent*/) const {
  const Reply& reply = exchange.reply;
  if (reply.failure.empty()) return;
  const Question question = exchange.query.question();
  const std::string line = fmt::format("plugin/errors: {} {} {}: {}", static_cast<int>(reply.rcode),
                                       question.name.to_text(), to_text(question.type), reply.failure);
  for (const auto& consolidation : consolidations_) {
    if (consolidation->take(reply.failure, line)) return;
  }
  log_.write(Log::Level::error, line);
}

}  // namespace rollcall::dns
