#include "tools/cli/commands.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/pipeline/exchange.hpp"
#include "tools/cli/coredns_form.hpp"
#include "tools/cli/exit_code.hpp"
#include "tools/cli/install.hpp"
#include "tools/cli/local_commands.hpp"
#include "tools/cli/serve.hpp"

namespace rollcall::cli {
namespace {

constexpr const char* coredns_help = R"(Without a command, rollcall takes CoreDNS's flags and runs a Corefile:
  -conf FILE                  The Corefile (default: Corefile)
  -dns.port N, -p N           The port for server blocks that name none (default: 53)
  -pidfile FILE               Write the process ID here
  -quiet                      Leave out the start-up lines
  -validate                   List every line that cannot be run, and exit
  -plugins                    List the supported directives
  -version                    Print the version

Examples:
  rollcall -conf /etc/coredns/Corefile
  rollcall serve --manifests examples/quickstart)";

/// What the chosen command will do, once the whole line has been read.
using Action = std::function<int(const Environment&)>;

/// Adds a command, and returns it with the options that it will hand to `perform`.
template <typename Options>
std::pair<CLI::App&, Options&> add_command(CLI::App& app, Action& action, const std::string& name,
                                           const std::string& summary, const std::string& example,
                                           int (*perform)(const Options&, const Environment&)) {
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand(name, summary)->footer("Example:\n  " + example);
  command.callback([&action, options, perform] {
    action = [options, perform](const Environment& environment) { return perform(*options, environment); };
  });
  return {command, *options};
}

void add_source_options(CLI::App& command, cluster::SourceSettings& source) {
  auto* manifests =
      command.add_option("--manifests", source.manifests, "Files and folders of YAML or JSON, instead of a cluster");
  manifests->type_name("PATH");
  command
      .add_option("--kubeconfig", source.kubeconfig,
                  "Default: KUBECONFIG, the pod's service account, or ~/.kube/config")
      ->type_name("FILE")
      ->excludes(manifests);
  command.add_option("--context", source.context, "The kubeconfig's context")->type_name("NAME")->excludes(manifests);
}

void add_serve(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "serve", "Serve a cluster's names, or those of a folder of manifests",
                  "rollcall serve --manifests examples/quickstart", serve);
  add_source_options(command, options.source);
  command.add_option("--listen", options.listen, "Where to answer, over UDP and TCP (default: 127.0.0.1:1053)")
      ->type_name("ADDR:PORT");
  command.add_option("--zone", options.zone, "The cluster's domain (default: cluster.local)")->type_name("ZONE");
  command.add_option("--upstream", options.upstreams, "Forward other names here (default: refuse them)")
      ->type_name("ADDR[:PORT]");
  command.add_option("--controllers", options.controllers, "statefulset, or statefulset,observe to write nothing")
      ->type_name("LIST");
  command
      .add_option("--pod-startup", options.pod_startup, "How long a simulated pod takes to turn ready (default: 200ms)")
      ->type_name("DURATION")
      ->needs("--manifests");
  command
      .add_flag("--probes", options.probes, "Give simulated pods fixed addresses, and run their readiness probes there")
      ->needs("--manifests");
  command.add_option("--workers", options.workers, "Threads that answer (default: one a core, at most 4)")
      ->type_name("N")
      ->check(CLI::Range(size_t{1}, dns::max_workers).description(""));
}

void add_status(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "status", "Show the workloads, pods and names of the running local server",
                  "rollcall status --watch", status);
  command.add_flag("-w,--watch", options.watch, "Keep showing changes");
  command.add_flag("--json", options.json, "Print the whole objects");
}

void add_pod(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "pod", "Make trouble for a simulated pod", "rollcall pod unready mariadb-1", pod);
  command.add_option("ACTION", options.action, "lose puts it on a dead node")
      ->required()
      ->type_name("")
      ->check(CLI::IsMember({"delete", "ready", "unready", "lose"}));
  command.add_option("NAME", options.name, "The pod")->required()->type_name("");
  command.add_option("-n,--namespace", options.space, "Needed only if the name is not unique")->type_name("NS");
  command.add_flag("--force", options.force, "Delete it at once, with no grace period");
}

void add_delete(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "delete", "Delete an object of the running local server, until its manifest changes",
                  "rollcall delete statefulset/mariadb --cascade=orphan", delete_object);
  command.add_option("KIND/NAME", options.object, "The object")->required()->type_name("");
  command.add_option("-n,--namespace", options.space, "Needed only if the name is not unique")->type_name("NS");
  command.add_option("--cascade", options.cascade, "What becomes of its dependents (default: background)")
      ->type_name("")
      ->check(CLI::IsMember({"background", "foreground", "orphan"}));
}

void add_install(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "install", "Copy this program into a folder, for use in another container",
                  "rollcall install /tools", install);
  command.add_option("DIR", options.folder, "Created if it is missing")->required()->type_name("");
}

int dispatch(std::vector<std::string> arguments, const Environment& environment) {
  const bool wants_help = !arguments.empty() && (arguments[0] == "-h" || arguments[0] == "-help" ||
                                                 arguments[0] == "--help" || arguments[0] == "help");
  if (!wants_help && (arguments.empty() || arguments[0].starts_with('-')))
    return run_as_coredns(arguments, environment);
  if (wants_help) {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }

  CLI::App app("Rollcall: Kubernetes cluster DNS for stateful workloads", "rollcall");
  Action action;
  for (const auto add : {add_serve, add_status, add_pod, add_delete, add_install}) add(app, action);
  app.footer(coredns_help)->require_subcommand(0, 1);

  try {
    std::reverse(arguments.begin(), arguments.end());  // As CLI11 takes them.
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_done : exit_bad_input;
  }
  return action(environment);
}

void report(const std::exception& error) {
  for (const std::string_view line : split(error.what(), "\n")) fmt::print(stderr, "rollcall: {}\n", printable(line));
}

}  // namespace

int run(const std::vector<std::string>& arguments, const Environment& environment) {
  try {
    return dispatch(arguments, environment);
  } catch (const InputError& error) {
    report(error);
    return exit_bad_input;
  } catch (const std::exception& error) {
    report(error);
    return exit_failed;
  }
}

}  // namespace rollcall::cli
