#include "plugins/common/setup.hpp"

#include <set>

#include "base/net/sockets.hpp"
#include "plugins/chaos/chaos.hpp"

namespace rollcall::plugins::chaos_plugin {
namespace {

struct Settings {
  std::string version = "Rollcall-" ROLLCALL_VERSION;
  std::vector<std::string> authors{"The Rollcall authors"};
};

Settings parse(Line directive, BlockParser& parser) {
  // The directive has no options, so this only reports any that were given.
  parser.read_options(directive);
  // A server block accepts queries of class CH only if a plugin asks for them.
  parser.block.options.chaos = true;
  Settings settings;
  if (!directive.args.empty()) settings.version = directive.args[0];
  if (directive.args.size() > 1) {
    const std::set<std::string> sorted(directive.args.begin() + 1, directive.args.end());
    settings.authors.assign(sorted.begin(), sorted.end());
  }
  return settings;
}

void build(const Settings& settings, ChainBuilder& builder) {
  builder.add<dns::Chaos>(settings.version, host_name(), settings.authors);
}

}  // namespace

Plugin plugin() {
  return describe("chaos", parse, build, {.merge = config::keep_first});
}

}  // namespace rollcall::plugins::chaos_plugin
