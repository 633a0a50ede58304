#include "app/config/assembly.hpp"
#include "app/config/setup.hpp"
#include "base/text.hpp"
#include "dns/forward/resolv_conf.hpp"
#include "dns/handlers/acl.hpp"
#include "dns/handlers/load_balance.hpp"

namespace rollcall::config {
namespace {

dns::Acl::Rule read_acl_rule(Line line, dns::Acl::Rule rule) {
  std::string section;
  bool any_type = false;
  bool any_source = false;
  for (size_t i = 0; i < line.args.size(); ++i) {
    const std::string word = to_lower(line.args[i]);
    if (word == "type" || word == "net") {
      section = word;
      if (i + 1 == line.args.size()) line.fail(word + " needs a value");
    } else if (section.empty()) {
      line.choice(i, {"type", "net"});
    } else if (word == "*") {
      (section == "type" ? any_type : any_source) = true;
    } else if (section == "type") {
      rule.types.push_back(line.type(i));
    } else if (const auto subnet = Subnet::parse(word)) {
      rule.sources.push_back(*subnet);
    } else {
      line.fail(quote(word) + " is neither an address nor a CIDR");
    }
  }
  if (any_type) rule.types.clear();
  if (any_source) rule.sources.clear();
  return rule;
}

}  // namespace

void read_acl(Line directive, Setup& setup) {
  const dns::ZoneList zones = directive.zones(0, setup.zones);
  const auto reader = [&](dns::Acl::Action action) {
    return [&, action](Line line) {
      setup.add_rule(read_acl_rule(line, {zones, action}),
                     [](Assembly& assembly, const auto& rules) { assembly.add<dns::Acl>(rules); });
    };
  };
  using enum dns::Acl::Action;
  setup.read_options(
      directive,
      {{"allow", reader(allow)}, {"block", reader(block)}, {"filter", reader(filter)}, {"drop", reader(drop)}});
}

void read_loadbalance(Line directive, Setup& setup) {
  setup.read_options(directive);
  if (!directive.args.empty()) directive.choice(0, {"round_robin"});
  directive.expect_args(0, 1);
  setup.add([](Assembly& assembly) { assembly.add<dns::LoadBalance>(); });
}

void read_autopath(Line directive, Setup& setup) {
  setup.read_options(directive);
  directive.expect_args(1, Directive::unlimited);
  Directive without_source = directive;
  without_source.args.pop_back();
  const std::string source = directive.args.back();
  if (source.starts_with('@')) {
    directive.choice(directive.args.size() - 1, {"@kubernetes"});
    setup.unserved_autopath = directive.place;
  }

  setup.add([source, directive, zones = without_source.zones(0, setup.zones)](Assembly& assembly) {
    const auto path = std::make_shared<dns::SearchPath>();
    if (source.starts_with('@')) {
      assembly.search_path = path;
    } else if (const auto search = directive.reading([&] { return dns::ResolvConf::read(source).search; });
               !search.empty()) {
      path->first = [first = search.front()](dns::Exchange&) { return first.view(); };
      path->rest.assign(search.begin() + 1, search.end());
    }
    assembly.add<dns::Autopath>(zones, path);
  });
}

}  // namespace rollcall::config
