#include "plugins/common/setup.hpp"

#include "base/text.hpp"
#include "plugins/dns64/dns64.hpp"

namespace rollcall::plugins::dns64_plugin {
namespace {

using Settings = dns::Dns64::Options;

Subnet read_prefix(Line line) {
  const auto prefix = Subnet::parse(line.exactly(1).text(0));
  if (!prefix || prefix->address.is_v4() || prefix->bits % 8 != 0 || prefix->bits < 32 || prefix->bits > 96)
    line.fail(quote(line.text(0)) + " is not an IPv6 prefix of 32 to 96 bits, in whole bytes");
  return *prefix;
}

Settings parse(Line directive, BlockParser& parser) {
  Settings settings{directive.args.empty() ? Subnet::parse("64:ff9b::/96").value() : read_prefix(directive)};
  parser.read_options(directive, {{"prefix", [&](Line line) { settings.prefix = read_prefix(line); }},
                                  {"translate_all", [&](Line line) { settings.translates_all = line.as_flag(); }},
                                  {"allow_ipv4", [&](Line line) { settings.allows_ipv4 = line.as_flag(); }}});
  return settings;
}

void expose(Exposition& out, const Labels& labels, const std::vector<Counter>& by_worker) {
  for (const Counter& count : by_worker)
    out.counter({"coredns_dns64_requests_translated_total", "Queries that were answered from A records."}, labels,
                count);
}

void build(const Settings& settings, ChainBuilder& builder) {
  config::Process& process = builder.process();
  for (Chain& chain : builder.chains())
    chain.add<dns::Dns64>(settings,
                          process.metrics.counters(expose, {{"server", chain.server_label()}}, process.workers));
}

/// The directive's argument means the same as its option `prefix`.
Directive merge(Lines written) {
  std::vector<Directive> lines = written;
  for (Directive& line : lines) {
    if (!line.args.empty())
      line.options.insert(line.options.begin(),
                          {"prefix", std::exchange(line.args, {}), {}, line.place, line.warnings});
  }
  return config::merge_options(lines);
}

}  // namespace

Plugin plugin() {
  return describe("dns64", parse, build,
                  {.chained_options = {{"prefix", 1}, {"translate_all", 0}, {"allow_ipv4", 0}}, .merge = merge});
}

}  // namespace rollcall::plugins::dns64_plugin
