#include "cli/common/isolation_settings.hpp"

#include <functional>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "diagnosis/mentions/holder.hpp"
#include "plugins/list.hpp"
#include "server/config/config.hpp"
#include "server/corefile/parser.hpp"

namespace rollcall::commands {
namespace {

using watch::Isolation;

void add_variables(Isolation::Options& options, const std::function<std::string(const std::string&)>& value_of) {
  for (const char* name : Isolation::option_names) {
    const std::string value = value_of("ROLLCALL_" + to_upper(name));
    if (const auto words = split(value, " \t\n"); !words.empty()) options.try_emplace(name, words.begin(), words.end());
  }
}

/// Scans a ConfigMap's Corefile line by line. The real parser would follow `import` to files on this machine.
void add_lines(Isolation::Options& options, std::string_view corefile) {
  for (const std::string_view line : split(corefile, "\r\n")) {
    const auto words = split(line.substr(0, line.find('#')), " \t\"");
    if (!words.empty() && std::ranges::count(Isolation::option_names, words[0]) > 0)
      options.try_emplace(std::string(words[0]), words.begin() + 1, words.end());
  }
}

Isolation::Options options_among(const diagnosis::Snapshot& objects) {
  Isolation::Options options;
  const std::vector<diagnosis::Holder> holders = diagnosis::Holder::all(objects);
  for (const diagnosis::Holder& holder : holders) {
    diagnosis::unless_malformed([&] {
      if (holder.is(watch::Kind::config_map)) add_lines(options, holder.root["data"]["Corefile"].text());
    });
  }
  const auto add_container = [&](const watch::Field& container) {
    add_variables(options, [&](const std::string& name) {
      for (const watch::Field& variable : container["env"].items()) {
        if (variable["name"].text() == name) return variable["value"].string();
      }
      return std::string();
    });
  };
  for (const diagnosis::Holder& holder : holders) {
    diagnosis::unless_malformed([&] {
      if (holder.is(watch::Kind::deployment)) std::ranges::for_each(holder.containers(), add_container);
    });
  }
  return options;
}

Isolation isolation_with(const Isolation::Options& options) {
  Isolation isolation;
  for (const auto& [name, args] : options) {
    try {
      isolation.set_option(name, args);
    } catch (const InputError& error) {
      throw InputError(name + ": " + error.what());
    }
  }
  return isolation;
}

}  // namespace

Isolation isolation_in(const config::Config& config) {
  for (const cluster::Request& request : config.cluster_requests) {
    if (request.records.isolation.is_on()) return request.records.isolation;
  }
  return {};
}

Isolation find_isolation(const std::string& corefile, const Environment& environment,
                         const diagnosis::Snapshot& objects) {
  if (!corefile.empty()) {
    const config::Config config =
        config::make_config(corefile::read_corefile(corefile, environment), plugins::all(), 53, environment);
    if (!config.errors.empty()) throw InputError(join(config.errors, "\n"));
    return isolation_in(config);
  }
  Isolation::Options given;
  add_variables(given, [&](const std::string& name) { return environment.get(name); });
  if (given.contains("isolate")) return isolation_with(given);
  try {
    return isolation_with(options_among(objects));
  } catch (const InputError& error) {
    fmt::print(stderr, "note: tenants are not checked, since the DNS server would refuse its option {}\n",
               printable(error.what()));
    return {};
  }
}

}  // namespace rollcall::commands
