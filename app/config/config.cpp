#include "app/config/config.hpp"

#include <algorithm>
#include <array>

#include "app/config/setup.hpp"
#include "base/text.hpp"

namespace rollcall::config {
namespace {

enum class Use { once, repeatedly };

struct Known {
  std::string_view name;
  Reader* read;
  Use use;
};

/// As in CoreDNS, this order is that of the chain, whatever the file's is.
constexpr std::array known_directives{
    Known{"multisocket", read_multisocket, Use::once},
    Known{"reload", read_reload, Use::once},
    Known{"bufsize", read_bufsize, Use::once},
    Known{"bind", read_bind, Use::repeatedly},
    Known{"debug", read_debug, Use::repeatedly},
    Known{"ready", read_ready, Use::once},
    Known{"health", read_health, Use::once},
    Known{"prometheus", read_prometheus, Use::once},
    Known{"errors", read_errors, Use::once},
    Known{"log", read_log, Use::repeatedly},
    Known{"acl", read_acl, Use::repeatedly},
    Known{"chaos", read_chaos, Use::once},
    Known{"loadbalance", read_loadbalance, Use::once},
    Known{"rewrite", read_rewrite, Use::repeatedly},
    Known{"autopath", read_autopath, Use::once},
    Known{"cache", read_cache, Use::once},
    Known{"template", read_template, Use::repeatedly},
    Known{"hosts", read_hosts, Use::once},
    Known{"kubernetes", read_kubernetes, Use::once},
    Known{"file", read_file, Use::repeatedly},
    Known{"loop", read_loop, Use::once},
    Known{"forward", read_forward, Use::repeatedly},
};

using Claims = std::map<std::pair<dns::Name, SocketAddress>, Place>;

void read_keys(const corefile::ServerBlock& source, uint16_t default_port, Setup& setup) {
  std::vector<dns::Name> zones;
  for (const std::string& text : source.keys) {
    try {
      const auto key = corefile::ZoneKey::parse(text);
      for (const dns::Name& zone : key.zones) setup.block.served.push_back({zone, key.port.value_or(default_port)});
      zones.insert(zones.end(), key.zones.begin(), key.zones.end());
    } catch (const InputError& error) {
      setup.config.errors.emplace_back(InputError(source.place, error.what()).what());
    }
  }
  setup.zones = zones.empty() ? dns::ZoneList::everything() : dns::ZoneList(std::move(zones));
}

void read_directives(const corefile::ServerBlock& source, Setup& setup) {
  for (const Directive& directive : source.directives) {
    if (std::none_of(known_directives.begin(), known_directives.end(),
                     [&](const Known& known) { return known.name == directive.name; })) {
      setup.attempt([&] { throw InputError(directive.place, "unsupported directive " + quote(directive.name)); });
    }
  }
  for (const Known& known : known_directives) {
    for (const Directive& directive : source.directives) {
      if (directive.name != known.name) continue;
      setup.attempt([&] {
        if (!setup.block.directives.insert(known.name).second && known.use == Use::once)
          directive.fail("may be used only once in a server block");
        known.read(directive, setup);
      });
    }
  }
}

void claim_zones(const BlockConfig& block, const Place& place, Claims& claims) {
  for (const ServedZone& served : block.served) {
    for (const SocketAddress& address : block.listeners(served)) {
      const auto [earlier, is_new] = claims.emplace(std::pair(served.zone, address), place);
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
  for (const Address& address : addresses) result.push_back({address, zone.port});
  return result;
}

void Setup::attempt(const std::function<void()>& read) const {
  try {
    read();
  } catch (const InputError& error) {
    // A snippet's line comes up once for each block that imports it.
    auto& errors = config.errors;
    if (std::find(errors.begin(), errors.end(), error.what()) == errors.end()) errors.emplace_back(error.what());
  }
}

void Setup::read_options(const Directive& directive, const OptionReaders& readers) const {
  for (const Directive& option : directive.options) {
    attempt([&] {
      const auto reader = readers.find(option.name);
      if (reader == readers.end())
        throw InputError(option.place, directive.name + ": unsupported option " + quote(option.name));
      if (!option.options.empty()) option.fail("takes no braces");
      reader->second(option);
    });
  }
}

Config make_config(const corefile::Corefile& corefile, uint16_t default_port, const Environment& environment) {
  Config config;
  config.warnings = corefile.warnings;
  Claims claims;
  for (const corefile::ServerBlock& source : corefile.blocks) {
    Setup setup{config, config.blocks.emplace_back(), environment};
    read_keys(source, default_port, setup);
    read_directives(source, setup);
    if (setup.unserved_autopath) {
      config.warnings.push_back(setup.unserved_autopath->to_string() +
                                ": autopath has no effect without `pods verified` in this block's kubernetes");
    }
    setup.attempt([&] { claim_zones(setup.block, source.place, claims); });
  }
  return config;
}

std::vector<std::string_view> directive_names() {
  std::vector<std::string_view> names;
  names.reserve(known_directives.size());
  for (const Known& known : known_directives) names.push_back(known.name);
  return names;
}

}  // namespace rollcall::config
