#include "cli/compare/corefile_names.hpp"

#include <algorithm>
#include <iterator>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "dns/wire/master_file.hpp"
#include "dns/wire/reverse.hpp"

namespace rollcall::comparison {
namespace {

using corefile::Directive;
using dns::Name;
using dns::Type;

std::optional<Name> unlisted_name_in(dns::NameView zone) {
  return Name::parse("no-such-host." + (zone.is_root() ? "" : zone.to_text()));
}

std::string path_in_root(const std::string& root, const std::string& path) {
  return root.empty() || path.starts_with('/') ? path : root + "/" + path;
}

}  // namespace

CorefileNames::CorefileNames(const corefile::Corefile& corefile) : warnings_(corefile.warnings) {
  for (const corefile::ServerBlock& block : corefile.blocks) add_block(block);
}

void CorefileNames::for_each_query(const ClusterNames& cluster, const std::function<void(const Query&)>& visit) const {
  const auto visit_sources = [&](const Query& target) {
    for (const RewrittenNames& rule : rules_) {
      if (const auto name = rule.source_of(target.name)) visit({*name, target.type});
    }
  };
  for (const Query& query : queries_) {
    visit(query);
    visit_sources(query);
  }
  for (const Name& zone : external_zones_) {
    for (const dns::NameView service : cluster.services()) {
      dns::NameBuffer name;
      if (name.add_label(service.first_label()) && name.add_label(service.parent().first_label()) &&
          name.end_with(zone))
        visit({Name(name.view()), Type::a});
    }
  }
  // Other cluster answers may differ on purpose, and find_rule() cannot recognise them under a rewritten name.
  cluster.for_each_query([&](const Query& query) {
    if ((query.type == Type::a || query.type == Type::aaaa) && cluster.has_addresses(query.name)) visit_sources(query);
  });
}

void CorefileNames::add_import(const watch::Key& service) {
  for (const Name& zone : multicluster_zones_) {
    if (const auto name = Name::parse(service.name + "." + service.ns + ".svc." + zone.to_text()))
      add(*name, {Type::a, Type::aaaa});
  }
}

void CorefileNames::add_block(const corefile::ServerBlock& block) {
  Directive keys{"server block", block.keys, {}, block.place};
  for (std::string& key : keys.args) key.erase(0, key.starts_with("tls://") ? 6 : 0);
  const dns::ZoneList zones = keys.zones(0, {});
  add_zones(zones);
  std::string root;
  for (const Directive& line : block.lines_named("root")) root = line.text(0);
  for (const Directive& line : block.lines_named("hosts")) add_hosts(line, root);
  for (const Directive& line : block.lines_named("rewrite")) add_rule(line);
  for (const Directive& line : block.lines_named("template"))
    warnings_.push_back(line.place.to_string() + ": a template's names are not asked; use --log");
  for (const Directive& line : block.lines_named("k8s_external")) {
    const dns::ZoneList external = line.zones(0, zones);
    std::ranges::remove_copy_if(external.names(), std::inserter(external_zones_, external_zones_.end()),
                                dns::is_reverse);
  }
  for (const Directive& line : block.lines_named("kubernetes")) {
    for (const Directive& option : line.options) {
      if (option.name != "multicluster") continue;
      const dns::ZoneList imported = option.zones(0, {});
      multicluster_zones_.insert(imported.names().begin(), imported.names().end());
    }
  }
  for (const Directive& line : block.lines_named("file")) {
    const dns::ZoneList origins = line.zones(1, zones);
    for (const Name& origin : origins.names()) add_zone_file(path_in_root(root, line.text(0)), origin);
    add_zones(origins);
  }
  for (const Directive& line : block.lines_named("forward")) {
    add_zones(Directive{line.name, {line.text(0)}, {}, line.place}.zones(0, {}));
    for (const Directive& option : line.options) {
      if (option.name == "except") add_zones(option.zones(0, {}));
    }
  }
}

void CorefileNames::add_zones(const dns::ZoneList& zones) {
  for (const Name& zone : zones.names()) {
    if (zone.view().is_root()) continue;
    add(zone, {Type::soa, Type::a});
    if (const auto name = unlisted_name_in(zone)) add(*name, {Type::a});
  }
}

void CorefileNames::add_hosts(const Directive& line, const std::string& root) {
  for (const Directive& entry : line.options) add_hosts_entry(entry.name + " " + join(entry.args, " "));
  // Each pod has an /etc/hosts of its own, so the one here says nothing of the two servers.
  if (line.args.empty() || line.args[0] == "/etc/hosts") return;
  const std::string text = read_byte_lines(path_in_root(root, line.args[0]));
  for (const std::string_view entry : split(text, "\n")) add_hosts_entry(entry);
}

void CorefileNames::add_hosts_entry(std::string_view entry) {
  const auto words = split(entry.substr(0, entry.find('#')), " \t");
  const auto address = words.size() < 2 ? std::nullopt : Address::parse(words[0].substr(0, words[0].find('%')));
  if (!address) return;
  add(dns::reverse_name(address->unmapped()), {Type::ptr});
  for (size_t i = 1; i < words.size(); ++i) {
    if (const auto name = Name::parse(words[i])) add(*name, {Type::a, Type::aaaa});
  }
}

void CorefileNames::add_zone_file(const std::string& path, const Name& origin) {
  const auto read = [](const std::string& file) { return read_byte_lines(file); };
  for (const dns::OwnedRecord& record : dns::parse_zone_file(read(path), origin, path, read)) {
    if (record.owner.view().is_within(origin)) add(record.owner, {record.type, Type::a});
  }
}

void CorefileNames::add_rule(const Directive& line) {
  auto rule = RewrittenNames::read(line);
  if (!rule) return;
  if (const auto name = rule->sample()) {
    add(*name, {Type::a, Type::aaaa});
  } else {
    warnings_.push_back(line.place.to_string() + ": cannot make up a name that this rule matches; use --log");
  }
  rules_.push_back(std::move(*rule));
}

void CorefileNames::add(const Name& name, std::initializer_list<Type> types) {
  const bool is_wildcard = !name.view().is_root() && name.view().first_label() == "*";
  const Name asked = is_wildcard ? unlisted_name_in(name.view().parent()).value_or(name) : name;
  for (const Type type : types) queries_.insert({asked, type});
}

}  // namespace rollcall::comparison
