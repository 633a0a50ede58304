#include "plugins/common/setup.hpp"

#include "base/os/files.hpp"
#include "dns/forward/resolv_conf.hpp"
#include "plugins/autopath/autopath.hpp"
#include "plugins/common/event_metric.hpp"

namespace rollcall::plugins::autopath_plugin {
namespace {

constexpr std::string_view from_cluster = "@kubernetes";

struct Settings {
  Directive line;
  dns::ZoneList zones;

  /// Returns the path of a resolv.conf file, or `from_cluster`.
  const std::string& source() const { return line.args.back(); }
};

bool knows_pods(const BlockParser& parser) {
  for (Line kubernetes : parser.source.lines_named("kubernetes")) {
    for (Line option : kubernetes.options) {
      if (option.name == "pods" && option.args == std::vector<std::string>{"verified"}) return true;
    }
  }
  return false;
}

Settings parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  directive.expect_args(1, Directive::unlimited);
  if (directive.args.back().starts_with('@')) {
    directive.choice(directive.args.size() - 1, {from_cluster});
    if (!knows_pods(parser))
      parser.warn(directive, "autopath has no effect without `pods verified` in this block's kubernetes");
  } else {
    parser.needed_file(directive, directive.args.back());
  }
  Directive without_source = directive;
  without_source.args.pop_back();
  return {directive, without_source.zones(0, parser.zones)};
}

dns::SearchPath path_from_file(const Settings& settings) {
  const auto search = settings.line.reading([&] { return dns::ResolvConf::read(settings.source()).search; });
  if (search.empty()) return {};
  return {[first = search.front()](dns::NameView, dns::Exchange&) { return first.view(); },
          {search.begin() + 1, search.end()}};
}

dns::SearchPath path_from_cluster(const Chain& chain) {
  if (chain.search_path_sources.empty()) return {};
  dns::SearchPath path = chain.search_path_sources.front()->search_path();
  // The kubelet appends the node's search domains to each pod's list. With `dnsPolicy: Default`, our own resolv.conf
  // has the node's domains.
  if (const std::string file = "/etc/resolv.conf"; FileVersion::of(file) != FileVersion()) {
    for (const dns::Name& domain : dns::ResolvConf::read(file).search) path.rest.push_back(domain);
  }
  return path;
}

constexpr monitoring::Metric successes{"coredns_autopath_success_total",
                                       "Queries answered from further down the search list."};

void build(const Settings& settings, ChainBuilder& builder) {
  for (Chain& chain : builder.chains()) {
    const auto counter = event_counter<successes>(builder, {{"server", chain.server_label()}});
    auto& autopath = chain.add<dns::Autopath>(settings.zones, counter);
    chain.last_renamer = &autopath;
    builder.when_complete([&settings, &chain, &autopath] {
      autopath.set_path(settings.source() == from_cluster ? path_from_cluster(chain) : path_from_file(settings));
    });
  }
}

/// As in CoreDNS, the last line's zones apply, and a search list from `@kubernetes` takes precedence over one from a
/// file.
Directive merge(Lines lines) {
  Directive merged = lines.back();
  for (const Directive& line : lines) {
    if (&line != &lines.back())
      line.tolerate("its zones are ignored, since those at " + merged.place.to_string() + " take effect");
    if (!merged.args.empty() && !line.args.empty() && line.args.back().starts_with('@'))
      merged.args.back() = line.args.back();
  }
  return merged;
}

}  // namespace

Plugin plugin() {
  return describe("autopath", parse, build, {.merge = merge});
}

}  // namespace rollcall::plugins::autopath_plugin
