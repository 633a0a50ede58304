

#include "app/config/assembly.hpp"
#include "app/config/setup.hpp"
#include "base/text.hpp"
#include "dns/handlers/chaos.hpp"
#include "dns/handlers/hosts.hpp"
#include "dns/handlers/template.hpp"
#include "dns/handlers/zone_file.hpp"

namespace rollcall::config {
namespace {

/// An `interval` of 0 loads the file just once.
template <typename Content>
std::shared_ptr<dns::WatchedFile<Content>> follow_file(Assembly& assembly, const std::string& path, Duration interval,
                                                       std::function<Content()> load) {
  auto content = std::make_shared<dns::WatchedFile<Content>>(path, std::move(load), assembly.process.log);
  if (interval > 0s) assembly.generation.repeat_while_active(interval, [content] { content->refresh(); });
  return content;
}

dns::HostsTable load_hosts(const std::string& path, dns::HostsTable table, const Log& log) {
  // As in CoreDNS, it may turn up later: k3s writes its NodeHosts once there is a node.
  if (FileVersion::of(path) == FileVersion()) {
    log.warning("hosts: {} does not exist", path);
    return table;
  }
  const std::string text = read_text_file(path);
  int number = 0;
  int complaints = 0;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    ++number;
    const std::string_view line = std::string_view(text).substr(start, end - start);
    if (!table.add_line(line) && ++complaints <= 10)
      log.warning("{}:{}: {} is not an address followed by names", path, number, quote(line));
  }
  return table;
}

}  // namespace

void read_chaos(Line directive, Setup& setup) {
  setup.read_options(directive);
  setup.block.options.chaos = true;
  std::vector<std::string> texts = directive.args;
  if (texts.empty()) texts.emplace_back("Rollcall-" ROLLCALL_VERSION);
  if (texts.size() == 1) texts.emplace_back("The Rollcall authors");
  setup.add([texts](Assembly& assembly) {
    assembly.add<dns::Chaos>(texts[0], host_name(), std::vector(texts.begin() + 1, texts.end()));
  });
}

void read_hosts(Line directive, Setup& setup) {
  const std::string path = directive.args.empty() ? "/etc/hosts" : directive.args[0];
  dns::Hosts::Options options{directive.zones(1, setup.zones)};
  Duration interval = 5s;

  dns::HostsTable inline_entries;
  Directive settings = directive;
  std::erase_if(settings.options, [&](Line line) {
    return line.options.empty() && inline_entries.add_line(line.name + " " + join(line.args, " "));
  });
  setup.read_options(settings, {{"ttl", [&](Line line) { options.ttl = line.exactly(1).number(0, 1, 65535); }},
                                {"reload", [&](Line line) { interval = line.exactly(1).duration(0); }},
                                {"no_reverse", [&](Line line) { options.reverse = !line.as_flag(); }},
                                {"fallthrough", [&](Line line) { options.fallthrough = line.fallthrough_zones(); }}});

  setup.add([=, table = Shared<dns::WatchedFile<dns::HostsTable>>()](Assembly& assembly) {
    const auto load = [=, log = assembly.process.log] { return load_hosts(path, inline_entries, log); };
    assembly.add<dns::Hosts>(options,
                             table.get([&] { return follow_file<dns::HostsTable>(assembly, path, interval, load); }));
  });
}

void read_file(Line directive, Setup& setup) {
  const std::string& path = directive.text(0);
  Duration interval = 1min;
  dns::ZoneList fallthrough;
  setup.read_options(directive, {{"reload", [&](Line line) { interval = line.exactly(1).duration(0); }},
                                 {"fallthrough", [&](Line line) { fallthrough = line.fallthrough_zones(); }}});

  const dns::ZoneList zones = directive.zones(1, setup.zones);
  for (const dns::Name& origin : zones.names()) {
    // The zones of all `file` lines are matched together, longest first.
    struct File {
      dns::Name origin;
      Step step;
    };
    const Step step = [=, data = Shared<dns::WatchedFile<dns::ZoneData>>()](Assembly& assembly) {
      const auto load = [=] {
        return dns::ZoneData(origin, dns::parse_zone_file(read_text_file(path), origin, path), path);
      };
      assembly.add<dns::ZoneFile>(origin, fallthrough,
                                  data.get([&] { return follow_file<dns::ZoneData>(assembly, path, interval, load); }));
    };
    setup.add_rule(File{origin, step}, [](Assembly& assembly, std::vector<File> files) {
      std::stable_sort(files.begin(), files.end(),
                       [](const File& a, const File& b) { return a.origin.view().size() > b.origin.view().size(); });
      for (const File& file : files) file.step(assembly);
    });
  }
}

void read_template(Line directive, Setup& setup) {
  const auto klass = dns::parse_class(directive.text(0));
  if (!klass) directive.fail(quote(directive.text(0)) + " is not a class such as IN or ANY");
  dns::Template::Options options{*klass, directive.type(1), directive.zones(2, setup.zones)};

  const auto each_argument_into = [](auto& list) {
    return [&list](Line line) {
      line.expect_args(1, Directive::unlimited);
      for (const std::string& text : line.args) line.reading([&] { list.emplace_back(text); });
    };
  };
  setup.read_options(directive, {{"match", each_argument_into(options.patterns)},
                                 {"answer", each_argument_into(options.sections[0])},
                                 {"authority", each_argument_into(options.sections[1])},
                                 {"additional", each_argument_into(options.sections[2])},
                                 {"rcode", [&](Line line) { options.rcode = line.exactly(1).rcode(0); }},
                                 {"fallthrough", [&](Line line) { options.fallthrough = line.fallthrough_zones(); }},
                                 {"ederror", [&](Line line) {
                                    line.expect_args(1, 2);
                                    options.error_code = line.number(0, 0, UINT16_MAX);
                                    if (line.args.size() == 2) options.error_text = line.text(1);
                                  }}});
  setup.add([options](Assembly& assembly) { assembly.add<dns::Template>(options); });
}

}  // namespace rollcall::config
