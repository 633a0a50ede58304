#include "plugins/common/setup.hpp"

#include "plugins/metadata/metadata.hpp"

namespace rollcall::directives::metadata_directive {
namespace {

dns::ZoneList parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  return directive.zones(0, parser.zones);
}

void build(const dns::ZoneList& zones, ChainBuilder& builder) {
  for (Chain& chain : builder.chains()) {
    auto& metadata = chain.add<dns::Metadata>(zones, chain.view);
    builder.when_complete([&metadata, &chain] { metadata.set_sources(chain.find<dns::MetadataSource>()); });
  }
}

}  // namespace

Descriptor descriptor() {
  return describe("metadata", parse, build);
}

}  // namespace rollcall::directives::metadata_directive
