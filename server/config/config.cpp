#include "server/config/config.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "server/config/leniency.hpp"
#include "server/config/plugin.hpp"
#include "server/config/shared_listeners.hpp"
#include "server/config/unsupported.hpp"

namespace rollcall::config {
namespace {

/// The default port of DNS over TLS (RFC 7858 section 3.1).
constexpr uint16_t tls_port = 853;

using ServingBlocks = std::map<std::pair<dns::Name, SocketAddress>, Place>;

void read_keys(const corefile::ServerBlock& source, uint16_t default_port, BlockParser& parser) {
  std::vector<dns::Name> zones;
  for (const std::string& text : source.keys) {
    try {
      const auto key = corefile::ZoneKey::parse_for_block(text);
      const uint16_t port = key.port.value_or(key.is_tls ? tls_port : default_port);
      for (const dns::Name& zone : key.zones) parser.block.served.push_back({zone, port, key.is_tls});
      zones.insert(zones.end(), key.zones.begin(), key.zones.end());
    } catch (const InputError& error) {
      parser.config.errors.emplace_back(InputError(source.place, error.what()).what());
    }
  }
  parser.zones = zones.empty() ? dns::ZoneList::everything() : dns::ZoneList(std::move(zones));
}

void parse_directive(const Plugin& plugin, BlockParser& parser) {
  std::vector<Directive> lines;
  parser.read_each(parser.source.lines_named(plugin.name), [&](Line line) {
    if (!lines.empty() && !plugin.repeatable) line.fail("may be used only once in a server block");
    lines.push_back(line);
  });
  if (lines.empty()) return;
  parser.block.directives.insert(plugin.name);
  parser.attempt([&] {
    if (BuildStep step = plugin.parse(lines, parser)) parser.block.steps.push_back(std::move(step));
  });
}

void parse_directives(const std::vector<Plugin>& plugins, BlockParser& parser) {
  parser.read_each(parser.source.directives, [&](Line line) {
    if (std::ranges::count(plugins, line.name, &Plugin::name) > 0) return;
    std::vector<std::string> known;
    for (const Plugin& plugin : plugins) known.emplace_back(plugin.name);
    throw InputError(line.place, "unsupported directive " + quote(line.name) + advice_on_directive(line, known));
  });
  for (const Plugin& plugin : plugins) parse_directive(plugin, parser);
}

void check_served_once(const BlockConfig& block, const Place& place, ServingBlocks& serving) {
  if (!block.view.empty()) return;  // A view leaves some queries to later blocks.
  for (const ServedZone& served : block.served) {
    for (const SocketAddress& address : block.listeners(served)) {
      const auto [earlier, is_new] = serving.emplace(std::pair(served.zone, address), place);
      if (is_new) continue;
      throw InputError(place, "zone " + served.zone.to_text() + " is already served on port " +
                                  std::to_string(address.port) + " by the block at " + earlier->second.to_string());
    }
  }
}

}  // namespace

std::vector<SocketAddress> BlockConfig::listeners(const ServedZone& zone) const {
  if (addresses.empty()) return {{Address::any_v6(), zone.port}};
  std::vector<SocketAddress> result;
  result.reserve(addresses.size());
  for (const Address& address : addresses)
    result.push_back({address, zone.port, scopes.contains(address) ? scopes.at(address) : 0});
  return result;
}

Config make_config(const corefile::Corefile& corefile, const std::vector<Plugin>& plugins, uint16_t default_port,
                   const Environment& environment, const ResolveHost& resolve_host) {
  Config config;
  config.warnings = corefile.warnings;
  ServingBlocks serving;
  const auto tolerated = std::make_shared<std::vector<std::string>>();
  for (corefile::ServerBlock source : corefile.blocks) {
    for (const Plugin& plugin : plugins) normalize(source, plugin.name, plugin.leniency, tolerated);
    BlockParser parser{config, config.blocks.emplace_back(), source, environment, resolve_host};
    parser.block.options.position = static_cast<uint32_t>(config.blocks.size() - 1);
    read_keys(source, default_port, parser);
    parse_directives(plugins, parser);
    parser.attempt([&] { check_served_once(parser.block, source.place, serving); });
  }
  config.warnings.insert(config.warnings.end(), tolerated->begin(), tolerated->end());
  check_shared_listeners(corefile, config);
  return config;
}

}  // namespace rollcall::config
