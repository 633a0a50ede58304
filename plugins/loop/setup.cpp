#include "plugins/common/setup.hpp"

#include <algorithm>

#include "plugins/loop/loop.hpp"

namespace rollcall::plugins::loop_plugin {
namespace {

struct Settings {};

Settings parse(Line directive, BlockParser& parser) {
  parser.read_options(directive.exactly(0));
  if (!parser.block.served.empty() && std::ranges::all_of(parser.block.served, &config::ServedZone::is_tls))
    parser.warn(directive, "loop: has no effect in a tls:// block, since its probes go over UDP");
  return {};
}

std::string describe_loop(const dns::Question& probe, const SocketAddress& from, const SocketAddress& to) {
  return fmt::format(
      "plugin/loop: Loop ({} -> {}) detected: the query \"HINFO {}\" came back. An upstream in `forward` leads to "
      "this server; a resolv.conf that names a local stub such as 127.0.0.53 is the usual cause",
      from.to_string(), to.to_string(), probe.name.to_text());
}

void build(const Settings& /*settings*/, ChainBuilder& builder) {
  config::Process& process = builder.process();
  for (Chain& chain : builder.chains()) {
    if (chain.is_tls) continue;
    const SocketAddress here = chain.address;
    std::vector<std::shared_ptr<dns::LoopDetector::Probes>> by_zone;
    for (const dns::Name& zone : chain.zones.names()) {
      const auto probes = by_zone.emplace_back(std::make_shared<dns::LoopDetector::Probes>(zone));
      builder.run_while_active(
          [&process, probes, here] { return dns::send_loop_probes(probes, here, process.main_loop); });
    }
    chain.add<dns::LoopDetector>(chain.zones, by_zone,
                                 [&process, here](const dns::Question& probe, const SocketAddress& from) {
                                   process.fail(describe_loop(probe, from, here));
                                 });
  }
}

}  // namespace

Plugin plugin() {
  return describe("loop", parse, build);
}

}  // namespace rollcall::plugins::loop_plugin
