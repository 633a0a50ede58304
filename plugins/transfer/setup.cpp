#include "plugins/common/setup.hpp"

#include "base/text.hpp"
#include "dns/forward/notifier.hpp"
#include "plugins/transfer/transfer.hpp"

namespace rollcall::plugins::transfer_plugin {
namespace {

using dns::Transfer;
using Rules = std::vector<Transfer::Rule>;

Transfer::Rule read_rule(Line directive, const BlockParser& parser) {
  Transfer::Rule rule{directive.zones(0, parser.zones)};
  const auto read_secondaries = [&](Line line) {
    line.expect_args(1, Directive::unlimited);
    for (size_t i = 0; i < line.args.size(); ++i) {
      rule.allows_all |= line.args[i] == "*";
      if (line.args[i] != "*") rule.secondaries.push_back(line.server(i));
    }
  };
  parser.read_options(directive, {{"to", read_secondaries},
                                  {"source", [&](Line line) { rule.source = line.exactly(1).server(0).address; }}});
  if (!directive.has_option("to")) directive.fail("needs `to ADDRESS...`");
  return rule;
}

Rules parse(Lines lines, BlockParser& parser) {
  Rules rules;
  parser.read_each(lines, [&](Line line) { rules.push_back(read_rule(line, parser)); });
  parser.block.options.transfers = true;
  return rules;
}

void notify_secondaries(const Transfer& transfer, const dns::ZoneSource& source, ChainBuilder& builder) {
  config::Process& process = builder.process();
  for (const dns::Name& zone : source.transferable_zones()) {
    const Transfer::Rule* rule = transfer.rule_for(zone);
    for (const SocketAddress& secondary : rule != nullptr ? rule->secondaries : std::vector<SocketAddress>()) {
      builder.run_while_active(
          [&process, &source, zone, link = dns::LinkOptions{.server = secondary, .source = rule->source}] {
            return std::make_shared<dns::Notifier>(
                zone, [&source, zone] { return source.serial_of(zone); }, link, process.main_loop, process.log);
          });
    }
  }
}

void build(const Rules& rules, ChainBuilder& builder) {
  for (Chain& chain : builder.chains()) {
    auto& transfer = chain.add<Transfer>(rules, builder.process().log);
    builder.when_complete([&transfer, &chain, &builder] {
      transfer.set_sources(chain.zone_sources);
      if (&chain != &builder.chains().front()) return;
      for (const dns::ZoneSource* source : chain.zone_sources) notify_secondaries(transfer, *source, builder);
    });
  }
}

}  // namespace

Plugin plugin() {
  return describe("transfer", parse, build);
}

}  // namespace rollcall::plugins::transfer_plugin
