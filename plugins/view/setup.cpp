#include "plugins/common/setup.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "plugins/common/expression/expression.hpp"
#include "plugins/common/expression/read_expression.hpp"

namespace rollcall::plugins::view_plugin {
namespace {

using Conditions = std::vector<dns::Expression>;

Conditions parse(Line directive, BlockParser& parser) {
  Conditions conditions;
  parser.block.view = directive.exactly(1).text(0);
  parser.read_options(directive,
                      {{"expr", [&](Line line) {
                          conditions.push_back(read_expression(line, 0, {.variables = {}, .has_group = false}, parser));
                        }}});
  return conditions;
}

void build(const Conditions& conditions, ChainBuilder& builder) {
  for (Chain& chain : builder.chains()) {
    chain.filter = [conditions, metadata = chain.metadata_collector, listener = chain.address](
                       const dns::Question& question, dns::Exchange& exchange) {
      // The expressions may read this block's metadata. It is removed again afterwards, because another block may end
      // up handling the query.
      auto labels = exchange.request.metadata;
      if (metadata != nullptr) metadata->on_query(exchange);
      const bool holds = std::ranges::all_of(conditions, [&](const dns::Expression& each) {
        return each.holds({question, exchange, listener});
      });
      exchange.request.metadata = std::move(labels);
      return holds;
    };
  }
}

}  // namespace

Plugin plugin() {
  return describe("view", parse, build);
}

}  // namespace rollcall::plugins::view_plugin
