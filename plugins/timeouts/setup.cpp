#include "plugins/common/setup.hpp"

#include "base/text.hpp"

namespace rollcall::plugins::timeouts_plugin {
namespace {

Duration read_timeout(Line line) {
  const auto seconds = parse_integer<uint32_t>(line.exactly(1).text(0));
  const Duration timeout = seconds ? 1s * *seconds : line.duration(0);
  if (timeout < 1s || timeout > 24h) line.fail("must be from 1s to 24h");
  return timeout;
}

void parse(Line directive, BlockParser& parser) {
  if (directive.exactly(0).options.empty()) directive.fail("needs read, write, idle or maxtcpqueries");
  dns::TcpTimeouts timeouts = parser.block.tcp_timeouts.value_or(dns::TcpTimeouts());
  parser.read_options(directive, {{"read", [&](Line line) { timeouts.read = read_timeout(line); }},
                                  {"write", [&](Line line) { timeouts.write = read_timeout(line); }},
                                  {"idle", [&](Line line) { timeouts.idle = read_timeout(line); }},
                                  {"maxtcpqueries", [&](Line line) {
                                     timeouts.max_queries =
                                         line.exactly(1).text(0) == "-1" ? UINT64_MAX : line.number(0, 1, INT32_MAX);
                                   }}});
  parser.block.tcp_timeouts = timeouts;
}

}  // namespace

Plugin plugin() {
  return describe_setting("timeouts", /*repeatable=*/true, parse);
}

}  // namespace rollcall::plugins::timeouts_plugin
