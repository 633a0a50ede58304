#include "plugins/common/setup.hpp"

#include "base/text.hpp"
#include "plugins/common/follow_file.hpp"
#include "plugins/loadbalance/address_order.hpp"
#include "plugins/loadbalance/loadbalance.hpp"

namespace rollcall::plugins::loadbalance_plugin {
namespace {

struct Settings {
  std::string weight_file;
  Duration interval = 30s;
  std::vector<Subnet> preferred;
};

void read_preferred(Line line, std::vector<Subnet>& subnets) {
  if (line.args.empty()) line.tolerate("has no effect without a subnet");
  for (const std::string& text : line.args) {
    const auto subnet = Subnet::parse(text);
    if (!subnet) line.fail(quote(text) + " is not a CIDR");
    subnets.push_back(*subnet);
  }
}

Settings parse(Line directive, BlockParser& parser) {
  Settings settings;
  BlockParser::OptionReaders readers{{"prefer", [&](Line line) { read_preferred(line, settings.preferred); }}};
  if (!directive.args.empty() && directive.choice(0, {"round_robin", "weighted"}) == "weighted") {
    settings.weight_file = parser.in_root(directive.exactly(2).text(1));
    if (FileVersion::of(settings.weight_file) == FileVersion())
      parser.warn(directive, quote(settings.weight_file) + " does not exist; until it does, all weights are 1");
    parser.check_files(directive, {settings.weight_file},
                       [path = settings.weight_file] { dns::parse_weights(read_byte_lines(path), path); });
    readers["reload"] = [&](Line line) { settings.interval = line.exactly(1).duration(0); };
  } else {
    directive.expect_args(0, 1);
  }
  parser.read_options(directive, readers);
  return settings;
}

void build(const Settings& settings, ChainBuilder& builder) {
  // Replies pass through these from the last to the first.
  if (!settings.preferred.empty()) builder.add<dns::PreferredOrder>(settings.preferred);
  if (settings.weight_file.empty()) return builder.add<dns::LoadBalance>();
  const auto load = [path = settings.weight_file](dns::FileDependencies& files) {
    return files.add(path) ? dns::parse_weights(read_byte_lines(path), path) : dns::Weights();
  };
  builder.add<dns::WeightedOrder>(follow_file<dns::Weights>(builder, settings.interval, load));
}

/// As in CoreDNS, the last line's policy applies. `prefer` options accumulate, but a `weighted` line discards the
/// earlier ones.
Directive merge(Lines lines) {
  Directive merged = lines.back();
  merged.options.clear();
  for (const Directive& line : lines) {
    const bool is_last = &line == &lines.back();
    if (!is_last)
      line.tolerate("its policy is ignored, since the one at " + merged.place.to_string() + " takes effect");
    if (!line.args.empty() && line.args.front() == "weighted") merged.options.clear();
    std::ranges::copy_if(line.options, std::back_inserter(merged.options),
                         [&](const Directive& option) { return is_last || option.name != "reload"; });
  }
  return merged;
}

}  // namespace

Plugin plugin() {
  return describe("loadbalance", parse, build, {.merge = merge});
}

}  // namespace rollcall::plugins::loadbalance_plugin
