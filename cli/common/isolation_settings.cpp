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

/// CoreDNS ignores the variables, and they stay behind when its image is put back.
bool runs_rollcall(const watch::Field& container) {
  const std::vector<watch::Field> command = container["command"].items();
  return container["image"].text().find("rollcall") != std::string_view::npos ||
         (!command.empty() && command.front().text().ends_with("rollcall"));
}

Isolation::Options options_of_deployment(const diagnosis::Holder& deployment) {
  Isolation::Options options;
  if (deployment.root["spec"]["replicas"].count(1) == 0) return options;
  for (const watch::Field& container : deployment.containers()) {
    Isolation::Options own;
    add_variables(own, [&](const std::string& name) {
      for (const watch::Field& variable : container["env"].items()) {
        if (variable["name"].text() == name) return variable["value"].string();
      }
      return std::string();
    });
    if (runs_rollcall(container)) {
      options.merge(own);
    } else if (own.contains("isolate")) {
      fmt::print(stderr,
                 "note: ignoring ROLLCALL_ISOLATE on Deployment {}, whose image {} does not seem to be Rollcall\n",
                 printable(deployment.key().to_string()), printable(container["image"].text()));
    }
  }
  return options;
}

/// As in the server, an option in the Corefile overrides its variable. `sources` gets the objects that were used.
Isolation::Options options_among(const diagnosis::Snapshot& objects, std::vector<std::string>& sources) {
  Isolation::Options options;
  const std::vector<diagnosis::Holder> holders = diagnosis::Holder::all(objects);
  for (const watch::Kind kind : {watch::Kind::config_map, watch::Kind::deployment}) {
    for (const diagnosis::Holder& holder : holders) {
      const size_t before = options.size();
      diagnosis::unless_malformed([&] {
        if (!holder.is(kind)) return;
        if (kind == watch::Kind::deployment) return options.merge(options_of_deployment(holder));
        add_lines(options, holder.root["data"]["Corefile"].text());
      });
      if (options.size() > before) sources.push_back(watch::Ref{kind, holder.key()}.to_string());
    }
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

FoundIsolation find_isolation(const std::string& corefile, const Environment& environment,
                              const diagnosis::Snapshot& objects) {
  if (!corefile.empty()) {
    const config::Config config =
        config::make_config(corefile::read_corefile(corefile, environment), plugins::all(), 53, environment);
    if (!config.errors.empty()) throw InputError(join(config.errors, "\n"));
    return {isolation_in(config), corefile};
  }
  Isolation::Options given;
  add_variables(given, [&](const std::string& name) { return environment.get(name); });
  if (given.contains("isolate")) return {isolation_with(given), "this shell's ROLLCALL_ISOLATE"};
  try {
    std::vector<std::string> sources;
    const Isolation rules = isolation_with(options_among(objects, sources));
    return {rules, rules.is_configured ? join(sources, " and ") : ""};
  } catch (const InputError& error) {
    fmt::print(stderr, "note: tenants are not checked, since the DNS server would refuse its option {}\n",
               printable(error.what()));
    return {};
  }
}

}  // namespace rollcall::commands
