#include "plugins/common/setup.hpp"

#include "plugins/metadata/metadata.hpp"

namespace rollcall::plugins::metadata_plugin {
namespace {

dns::ZoneList parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  return directive.zones(0, parser.zones);
}

void build(const dns::ZoneList& zones, ChainBuilder& builder) {
  for (Chain& chain : builder.chains()) {
    auto& metadata = chain.add<dns::Metadata>(zones, chain.view);
    chain.metadata_collector = &metadata;
    builder.when_complete([&metadata, &chain] { metadata.set_sources(chain.metadata_sources); });
  }
}

}  // namespace

Plugin plugin() {
  return describe("metadata", parse, build);
}

}  // namespace rollcall::plugins::metadata_plugin
