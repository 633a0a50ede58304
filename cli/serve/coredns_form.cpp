#include "cli/serve/coredns_form.hpp"

#include <unistd.h>

#include <map>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/serve/log_choice.hpp"
#include "plugins/list.hpp"
#include "server/daemon/daemon.hpp"
#include "server/daemon/subscriptions.hpp"
#include "server/node/node_cache.hpp"

namespace rollcall::commands {
namespace {

struct Flags {
  std::string corefile;
  std::string port = "53";
  std::string pid_file;
  std::optional<std::string> log_format;
  bool quiet = false;
  bool version = false;
  bool plugins = false;
  bool validate = false;
  bool requires_files = false;
  node::FlagTexts node;
};

bool read_switch(std::string_view argument, const std::string& value) {
  if (value == "false" || value == "f" || value == "0") return false;
  if (value == "true" || value == "t" || value == "1") return true;
  throw InputError(quote(argument) + " can only be true or false");
}

/// Applies the rules that involve several flags.
Flags check_combinations(Flags flags) {
  if (flags.requires_files && !flags.validate) throw InputError("-requirefiles is only for -validate");
  if (flags.node != node::FlagTexts() && !flags.corefile.empty()) flags.node.corefile = flags.corefile;
  if (flags.corefile.empty()) flags.corefile = flags.node != node::FlagTexts() ? flags.node.corefile : "Corefile";
  return flags;
}

/// Parses Go's syntax: `-flag value` or `-flag=value`, with one dash or two.
Flags parse_flags(const std::vector<std::string>& arguments) {
  Flags flags;
  const std::map<std::string_view, std::string*> texts{{"conf", &flags.corefile},
                                                       {"dns.port", &flags.port},
                                                       {"p", &flags.port},
                                                       {"pidfile", &flags.pid_file},
                                                       {"localip", &flags.node.local_ips},
                                                       {"interfacename", &flags.node.interface},
                                                       {"syncinterval", &flags.node.sync_interval},
                                                       {"metrics-listen-address", &flags.node.metrics_address},
                                                       {"prometheus-listen-address", &flags.node.prometheus_address},
                                                       {"health-port", &flags.node.health_port},
                                                       {"basecorefile", &flags.node.base_corefile},
                                                       {"corefile", &flags.node.corefile},
                                                       {"kubednscm", &flags.node.kube_dns_folder},
                                                       {"upstreamsvc", &flags.node.upstream_service}};
  const std::map<std::string_view, bool*> switches{{"quiet", &flags.quiet},
                                                   {"version", &flags.version},
                                                   {"plugins", &flags.plugins},
                                                   {"validate", &flags.validate},
                                                   {"requirefiles", &flags.requires_files},
                                                   {"setupinterface", &flags.node.sets_up_interface},
                                                   {"setupiptables", &flags.node.sets_up_rules},
                                                   {"skipteardown", &flags.node.skips_teardown},
                                                   {"reloadwithsignal", &flags.node.reloads_itself}};

  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string_view argument = *next++;
    const size_t equals = argument.find('=');
    std::string_view name = argument.substr(0, equals);
    name = name.starts_with('-') ? name.substr(name.starts_with("--") ? 2 : 1) : "";
    const auto value = equals == std::string_view::npos ? std::nullopt : std::optional(argument.substr(equals + 1));

    if (name == "log-format" || texts.contains(name)) {
      if (!value && next == arguments.end()) throw InputError(quote(argument) + " needs a value");
      (name == "log-format" ? flags.log_format.emplace() : *texts.at(name)) = value ? *value : *next++;
    } else if (switches.contains(name)) {
      *switches.at(name) = !value || read_switch(argument, to_lower(*value));
    } else {
      throw InputError("unknown flag " + quote(argument) + "; see rollcall --help");
    }
  }
  return check_combinations(std::move(flags));
}

int validate(const daemon::Options& options, const Flags& flags, const Environment& environment) {
  config::Config config =
      config::make_config(options.read_corefile(), plugins::all(), options.default_port, environment);
  if (flags.requires_files) {
    for (const std::string& missing : config.missing_files) {
      std::erase(config.warnings, missing);
      config.errors.push_back(missing);
    }
  }
  config.file_checks.emplace_back([&] {
    dns::SharedSecrets secrets;
    daemon::read_shared_secrets(secrets, environment, {});
  });
  for (const auto& check : config.file_checks) {
    try {
      check();
    } catch (const InputError& error) {
      config.errors.emplace_back(error.what());
    }
  }
  for (const std::string& warning : config.warnings) fmt::print(stderr, "warning: {}\n", warning);
  for (const std::string& error : config.errors) fmt::print("{}\n", error);
  if (!config.errors.empty()) return exit_bad_input;
  fmt::print("{}: every line is supported\n", flags.corefile);
  return exit_done;
}

class PidFile {
 public:
  explicit PidFile(std::string path) : path_(std::move(path)) {
    if (!path_.empty()) replace_file(path_, fmt::format("{}\n", ::getpid()), 0644);
  }
  PidFile(const PidFile&) = delete;
  PidFile& operator=(const PidFile&) = delete;
  ~PidFile() {
    if (!path_.empty()) ::unlink(path_.c_str());
  }

 private:
  std::string path_;
};

/// Standard input can be read only once, so a reload finds the same text.
std::function<corefile::Corefile()> corefile_reader(const std::string& path, const Environment& environment) {
  if (path != "stdin") return [&] { return corefile::read_corefile(path, environment); };
  return [&, text = read_byte_lines("/dev/stdin", corefile::max_corefile_size)] {
    return corefile::parse_corefile(text, path, environment);
  };
}

int run_corefile(const Flags& flags, bool has_flags, Log::Format log_format, const Environment& environment) {
  const auto port = parse_integer<uint16_t>(flags.port);
  if (port.value_or(0) == 0) throw InputError("-dns.port: " + quote(flags.port) + " is not a port from 1 to 65535");
  if (!has_flags && ::access(flags.corefile.c_str(), F_OK) != 0) {
    throw InputError("there is no Corefile here; give one with -conf, or see rollcall --help");
  }

  const LogQueue log_queue(STDOUT_FILENO, log_format);
  const Log log = log_queue.log();
  std::optional<node::NodeCache> node;
  if (flags.node != node::FlagTexts()) node.emplace(node::Flags(flags.node, *port), environment, log);
  const daemon::Options options{
      .plugins = plugins::all(),
      .read_corefile = node ? [&] { return node->read_corefile(); } : corefile_reader(flags.corefile, environment),
      .default_port = port.value(),
      .sharing = PortSharing::shared,
      .announce =
          [&](dns::NameView zone, const SocketAddress& address) {
            if (!flags.quiet) log.info("serving {} on {}", zone.to_text(), address.to_string());
          },
  };
  if (flags.validate) return validate(options, flags, environment);

  const PidFile pid_file(flags.pid_file);
  if (!flags.quiet) log.info("Rollcall-{}", ROLLCALL_VERSION);
  if (node) {
    node->run(options, log_queue);
  } else {
    daemon::run(options, environment, log_queue);
  }
  return exit_done;
}

}  // namespace

int run_as_coredns(const std::vector<std::string>& arguments, const Environment& environment) {
  const Flags flags = parse_flags(arguments);
  if (flags.version) fmt::print("Rollcall-{}\n", ROLLCALL_VERSION);
  if (flags.plugins) {
    for (const config::Plugin& directive : plugins::all()) fmt::print("{}\n", directive.name);
  }
  if (flags.version || flags.plugins) return exit_done;

  const Log::Format chosen = choose_log_format(flags.log_format, environment);
  // -validate prints a result and not a log, so it is always text.
  const Log::Format format = flags.validate ? Log::Format::text : chosen;
  return run_with_log_format(format, [&] { return run_corefile(flags, !arguments.empty(), format, environment); });
}

}  // namespace rollcall::commands
