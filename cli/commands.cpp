#include "cli/commands.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/check/check.hpp"
#include "cli/cleanup/cleanup.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/compare/compare.hpp"
#include "cli/completion/completion.hpp"
#include "cli/embedded/embedded_commands.hpp"
#include "cli/explain/explain.hpp"
#include "cli/explain/query.hpp"
#include "cli/install/install.hpp"
#include "cli/peers/peers.hpp"
#include "cli/peers/request.hpp"
#include "cli/probe_server/probe_server.hpp"
#include "cli/rollout/rollout.hpp"
#include "cli/serve/coredns_form.hpp"
#include "cli/serve/serve.hpp"
#include "cli/status/status.hpp"
#include "cli/top/top.hpp"
#include "dns/pipeline/exchange.hpp"

namespace rollcall::commands {
namespace {

constexpr const char* coredns_help = R"(Without a command, rollcall takes CoreDNS's flags and runs a Corefile:
  -conf FILE                  The Corefile, or stdin (default: Corefile)
  -dns.port N, -p N           The port for server blocks that name none (default: 53)
  -log-format text|json       The log format (default: ROLLCALL_LOG_FORMAT, or text)
  -pidfile FILE               Write the process ID here
  -quiet                      Do not log the start-up lines
  -validate                   Check the Corefile, list every unsupported line, and exit
  -requirefiles               With -validate, a missing file is an error and not a warning
  -plugins                    List the supported directives
  -version                    Print the version
  -localip ADDR,...           Run as a node cache. Also accepts node-cache's other flags (see docs/node.md)

Examples:
  rollcall -conf /etc/coredns/Corefile
  rollcall serve --manifests examples/quickstart)";

/// The chosen command's action, which runs after the whole command line is parsed.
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

/// Accepts only decimal numbers. CLI11 alone would read 010 as octal.
CLI::Validator whole_number(int64_t least, int64_t most) {
  const auto normalise = [least, most](std::string& text) -> std::string {
    const auto number = parse_integer<int64_t>(trim(text));
    if (!number || *number < least || *number > most)
      return fmt::format("{} is not a whole number from {} to {}", quote(text), least, most);
    text = std::to_string(*number);
    return "";
  };
  return {normalise, ""};
}

void add_source_options(CLI::App& command, cluster::SourceSettings& source) {
  auto* manifests =
      command.add_option("--manifests", source.manifests,
                         "Read these YAML or JSON files and folders instead of a cluster; - is standard input");
  manifests->type_name("PATH");
  command
      .add_option("--kubeconfig", source.kubeconfig,
                  "Default: KUBECONFIG, the pod's service account, or ~/.kube/config")
      ->type_name("FILE")
      ->excludes(manifests);
  command.add_option("--context", source.context, "The kubeconfig context to use")
      ->type_name("NAME")
      ->excludes(manifests);
}

void add_serve(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "serve", "Serve a cluster's names, or those of a folder of manifests",
                  "rollcall serve --manifests examples/quickstart", serve);
  add_source_options(command, options.source);
  command.add_option("-n", options.manifest_namespace, "The namespace for manifests that do not specify one")
      ->type_name("NS")
      ->needs("--manifests");
  command.add_option("--listen", options.listen, "Listen here, over UDP and TCP (default: 127.0.0.1:1053)")
      ->type_name("ADDR:PORT");
  command.add_option("--zone", options.zone, "The cluster's domain (default: cluster.local)")->type_name("ZONE");
  command.add_option("--upstream", options.upstreams, "Forward other names here (default: refuse them)")
      ->type_name("ADDR[:PORT]");
  command
      .add_option("--namespace", options.namespaces,
                  "Run as a sidecar: watch only these namespaces, and forward every other name")
      ->type_name("NS");
  command
      .add_option("--selector", options.selector,
                  "In those namespaces, watch only the Services and Pods with these labels")
      ->type_name("SELECTOR")
      ->needs("--namespace")
      ->needs("--upstream")
      ->excludes("--manifests");
  command.add_option("--log-format", options.log_format, "text or json (default: ROLLCALL_LOG_FORMAT, or text)")
      ->type_name("FORMAT");
  command.add_option("--metrics", options.metrics, "Serve Prometheus's /metrics here")->type_name("ADDR:PORT");
  command.add_option("--health", options.health, "Serve /health here, once DNS is listening")->type_name("ADDR:PORT");
  command
      .add_option("--state-dir", options.state_dir,
                  "Save the watched objects here, so that a restart can answer while the API server is down")
      ->type_name("DIR");
  command.add_option("--controllers", options.controllers, "Run assist or statefulset; append ,observe for a dry run")
      ->type_name("NAME");
  command
      .add_option("--pod-startup", options.pod_startup, "How long a simulated pod takes to turn ready (default: 200ms)")
      ->type_name("DURATION")
      ->needs("--manifests");
  command
      .add_flag("--probes", options.probes,
                "Give simulated pods fixed addresses, and send readiness probes and assist's calls there")
      ->needs("--manifests");
  command.add_option("--workers", options.workers, "Threads that answer queries (default: one per core, at most 4)")
      ->type_name("N")
      ->transform(whole_number(1, dns::max_workers));
}

void add_peers_options(CLI::App& command, PeersOptions& options) {
  const auto option = [&command](const std::string& flag, auto& value, const std::string& type,
                                 const std::string& help) {
    return command.add_option(flag, value, help)->type_name(type);
  };
  option("NAME", options.name, "", "The headless Service")->required();
  option("--server", options.server, "ADDR:PORT",
         "Query this server, without a search list (default: as in resolv.conf)");
  option("--port", options.port, "NAME|NUMBER", "The port to print for each peer");
  option("--format", options.format, "FORMAT",
         "names, addresses, json, etcd, galera, kafka-bootstrap, kafka-voters, zookeeper,\nmongodb, cassandra, nats, "
         "redis-cluster, valkey-cluster, rabbitmq, mpi, torchrun,\nor a template such as '{ordinal+1} {name}:{port}'");
  option("--join", options.join, "TEXT", "Put this between a template's items (default: a line break)");
  command.add_flag("--self-id", options.self_id, "Print only this pod's ID in the format, such as ZooKeeper's myid");
  option("--scheme", options.scheme, "SCHEME", "The scheme of etcd's URLs (default: http)")
      ->check(CLI::IsMember({"http", "https"}));
  option("--replica-set", options.replica_set, "NAME",
         "The name of MongoDB's replica set (default: the StatefulSet's name)");
  option("--replicas", options.replicas, "N", "List all N ordinals, ready or not")->transform(whole_number(1, 100'000));
  option("--set", options.set, "NAME",
         "The StatefulSet or Indexed Job (default: from the peers' names, or this host's)");
  option("--start", options.start, "N", "The StatefulSet's first ordinal (default: 0)")
      ->needs("--replicas")
      ->transform(whole_number(0, 1'000'000'000));
  option("--min", options.minimum, "N", "Wait until at least this many peers are listed")
      ->transform(whole_number(0, 100'000));
  option("--bootstrapped-if", options.bootstrapped_if, "PATH", "Ignore --min if this file exists");
  command.add_flag("--wait-self", options.wait_self, "Wait until this pod is listed");
  option("--timeout", options.timeout, "DURATION", "Give up waiting after this long (default: 5m)");
  command.add_flag("--exclude-self", options.exclude_self, "Leave this pod out");
  option("--self", options.self, "HOST", "This pod's name (default: HOSTNAME)");
  command.add_flag("--watch", options.watch, "Print the list again whenever it changes");
  option("--interval", options.interval, "DURATION", "The time between lookups with --watch (default: 1s)");
  option("--output", options.output, "FILE", "Replace this file atomically, instead of printing");
  option("--on-start", options.on_start, "COMMAND",
         "Run this, without a shell, with the first list on its standard input");
  option("--on-change", options.on_change, "COMMAND", "Run this likewise whenever the list changes; implies --watch");
}

void add_peers(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "peers", "List the members of a headless Service, in a database's own format",
                  "rollcall peers etcd-peers --replicas 3 --format etcd --wait-self", peers);
  add_peers_options(command, options);
}

/// Why `rollcall peers` would refuse these arguments, or "".
std::string refusal_of_peers(const std::vector<std::string>& arguments) {
  CLI::App command;
  PeersOptions options;
  add_peers_options(command, options);
  try {
    command.parse(std::vector(arguments.rbegin(), arguments.rend()));
    static_cast<void>(peers::Request(options));
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? "" : error.what();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

void add_explain(CLI::App& app, Action& action) {
  const auto [command, options] = add_command(app, action, "explain", "Say what a name resolves to, or why it does not",
                                              "rollcall explain mariadb-1.mariadb-headless -n database", explain);
  command.add_option("NAME", options.name, "A full or short name, or an IP address")->required()->type_name("");
  command
      .add_option("-n,--namespace", options.ns, "The client's namespace, and that of manifests that do not specify one")
      ->type_name("NS");
  command.add_option("--from", options.from, "Ask as this pod would, with its DNS policy and config")->type_name("POD");
  command.add_option("--corefile", options.corefile, "Answer as this Corefile would, and show which directive answers")
      ->type_name("FILE");
  command.add_option("--zone", options.zone, "The cluster's domain (default: cluster.local)")->type_name("ZONE");
  add_source_options(command, options.source);
  command.add_option("--server", options.servers, "Compare with this DNS server's answer; may be repeated")
      ->type_name("ADDR:PORT")
      ->allow_extra_args(false);
  command.add_flag("--tcp", options.tcp, "Query over TCP, which kubectl port-forward requires");
  command.add_flag("--live", options.live, "Ask the running servers that the pod uses, as that pod")
      ->needs("--from")
      ->excludes("--corefile", "--manifests", "--server", "--tcp");
  command.add_option("-l,--selector", options.selector, "The DNS pods' labels, as for status --all")
      ->type_name("SELECTOR")
      ->needs("--live");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_query(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "query", "Ask the local server as another client would, for explain --live",
                  "rollcall query 10.244.1.7 api.billing.svc.cluster.local.", query);
  command.group("");  // This hides it from the help.
  command.add_option("CLIENT", options.client, "The client's address")->required()->type_name("");
  command.add_option("NAME", options.names, "The names to try, until one has records")->required()->type_name("");
}

void add_check(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "check", "Find mistakes in manifests that would keep names from resolving",
                  "helm template ./chart | rollcall check -", check);
  options.refusal_of_peers = refusal_of_peers;
  command.add_option("PATH", options.paths, "Files and folders of manifests; - for standard input")->type_name("");
  command.add_option("--kubeconfig", options.source.kubeconfig, "Check this cluster instead of manifests")
      ->type_name("FILE");
  command.add_option("--context", options.source.context, "The kubeconfig context to use")->type_name("NAME");
  command
      .add_option("-n,--namespace", options.ns,
                  "The default namespace for manifests, or the only namespace of a cluster to check")
      ->type_name("NS");
  command.add_option("--corefile", options.corefile, "Also find the names that this Corefile's `isolate` hides")
      ->type_name("FILE");
  command.add_option("--zone", options.zone, "The cluster's domain (default: cluster.local)")->type_name("ZONE");
  command.add_flag("--strict", options.strict, "Fail on warnings too");
  command.add_option("--ignore", options.ignored, "Leave out findings with this code; may be repeated")
      ->type_name("CODE")
      ->allow_extra_args(false)
      ->delimiter(',');
  command.add_flag("--json", options.json, "Print JSON");
}

void add_compare(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "compare", "Ask two servers for every name of a cluster, and show where they differ",
                  "rollcall compare 10.96.0.10 10.96.0.53 --log coredns.log", compare);
  command.add_option("OLD", options.old_server, "CoreDNS, as ADDR[:PORT]")->required()->type_name("");
  command.add_option("NEW", options.new_server, "Rollcall, as ADDR[:PORT]")->required()->type_name("");
  add_source_options(command, options.source);
  command.add_option("--zone", options.zone, "The cluster's domain (default: cluster.local)")->type_name("ZONE");
  command.add_option("--log", options.log, "Also replay the queries in this query log; - for standard input")
      ->type_name("FILE");
  command
      .add_option("--corefile", options.corefile,
                  "Also query this Corefile's hosts, file, rewrite, stub and multicluster names; - for standard input")
      ->type_name("FILE");
  command.add_option("--rate", options.rate, "Queries per second to each server; 0 for no limit (default: 1000)")
      ->type_name("N")
      ->transform(whole_number(0, 10'000'000));
  command.add_flag("--tcp", options.tcp, "Query over TCP, which kubectl port-forward requires");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_rollout(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "rollout", "Follow, pause or resume a StatefulSet's assisted rollout",
                  "rollcall rollout status etcd -n database", rollout);
  command.add_option("ACTION", options.action)
      ->required()
      ->type_name("")
      ->check(CLI::IsMember({"status", "pause", "resume"}));
  command.add_option("SET", options.set, "The StatefulSet")->required()->type_name("");
  command.add_option("-n,--namespace", options.ns, "The namespace (default: the kubeconfig context's)")
      ->type_name("NS");
  command
      .add_option("--kubeconfig", options.source.kubeconfig,
                  "Default: a running local server, or else the kubeconfig that kubectl uses")
      ->type_name("FILE");
  command.add_option("--context", options.source.context, "The kubeconfig context to use")->type_name("NAME");
  command.add_flag("--local", options.is_local, "Use the running local server, even if there is a kubeconfig");
  command
      .add_option("--timeout", options.timeout,
                  "Fail if the rollout is not complete by then; 0 checks once (default: 30m)")
      ->type_name("DURATION");
  command.add_flag("--until-paused", options.until_paused, "Count a pause, with every member available, as success");
  command.add_flag("--json", options.json, "Print the last status as JSON");
}

void add_cleanup(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "cleanup", "Remove assist's drain guards and leader labels, after assist is uninstalled",
                  "rollcall cleanup --installation kube-system", cleanup);
  command.add_option("-n,--namespace", options.ns, "Clean only this namespace (default: all namespaces)")
      ->type_name("NS");
  command
      .add_option("--installation", options.installation,
                  "The namespace that assist ran in. Without it, its Leases must first expire.")
      ->type_name("NS");
  command
      .add_option("--kubeconfig", options.source.kubeconfig,
                  "Default: KUBECONFIG, the pod's service account, or ~/.kube/config")
      ->type_name("FILE");
  command.add_option("--context", options.source.context, "The kubeconfig context to use")->type_name("NAME");
}

void add_completion(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("completion", "Print a shell's completion script")
                           ->footer("Example:\n  source <(rollcall completion bash)");
  const CLI::Option* shell = command.add_option("SHELL")->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
  command.callback([&app, &action, shell] {
    std::map<std::string, std::string> words{{"pod", "delete evict ready unready lose leader lagging settled "},
                                             {"rollout", "status pause resume "},
                                             {"completion", "bash zsh fish "}};
    for (const CLI::App* each : std::as_const(app).get_subcommands({})) {
      if (each->get_group().empty()) continue;
      for (const CLI::Option* option : each->get_options()) {
        for (const std::string& name : option->get_lnames()) words[each->get_name()] += "--" + name + " ";
      }
    }
    action = [script = completion_script(shell->as<std::string>(), words)](const Environment&) {
      fmt::print("{}", script);
      return exit_done;
    };
  });
}

/// Adds `--all` and the options that need it, and returns `--all`.
CLI::Option* add_survey_options(CLI::App& command, fleet::SurveyOptions& options) {
  CLI::Option* all = command.add_flag("--all", options.is_wanted,
                                      "Ask every cluster DNS server and node cache, as kubectl exec would");
  const auto option = [&](const std::string& flag, auto& value, const std::string& type, const std::string& help) {
    return command.add_option(flag, value, help)->type_name(type)->needs(all);
  };
  option("--kubeconfig", options.source.kubeconfig, "FILE",
         "Default: KUBECONFIG, the pod's service account, or ~/.kube/config");
  option("--context", options.source.context, "NAME", "The kubeconfig context to use");
  option("-n,--namespace", options.ns, "NS", "Ask only the pods in this namespace (default: all namespaces)");
  option("-l,--selector", options.selector, "SELECTOR",
         "Ask the pods with these labels (default: those of the chart, CoreDNS and node-local-dns)");
  option("--parallel", options.parallel, "N", "How many pods to ask at once (default: 32)")
      ->transform(whole_number(1, 500));
  option("--timeout", options.timeout, "DURATION", "How long to wait for each pod (default: 15s)");
  return all;
}

void add_status(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "status", "Show the state of the local server, or of every server in a cluster",
                  "rollcall status --all", status);
  CLI::Option* watch = command.add_flag("-w,--watch", options.watch, "Keep showing changes");
  command.add_flag("--json", options.json, "Print JSON");
  CLI::Option* all = add_survey_options(command, options.fleet)->excludes(watch);
  command.add_option("--check", options.check, "Exit with 0 only if the server is live, or ready. For exec probes.")
      ->check(CLI::IsMember({"live", "ready"}))
      ->excludes(watch, all);
}

void add_top(CLI::App& app, Action& action) {
  const auto [command, options] = add_command(
      app, action, "top", "Show the busiest clients and names of the last minute, locally or in a whole cluster",
      "rollcall top --all", top);
  command.add_flag("--json", options.json, "Print JSON, once");
  CLI::Option* all = add_survey_options(command, options.fleet);
  command
      .add_option("--sample", options.sample,
                  "Print the raw sample as JSON, with about N queries for each kind of result")
      ->type_name("N")
      ->transform(whole_number(1, 1'000'000))
      ->excludes(all);
}

void add_pod(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "pod", "Delete or evict a simulated pod, or change its readiness or its probe results",
                  "rollcall pod unready mariadb-1", pod);
  command
      .add_option("ACTION", options.action,
                  "evict acts like a node drain, and lose like the failure of the pod's node.\nleader, lagging and "
                  "settled set the answers to assist's probes.")
      ->required()
      ->type_name("")
      ->check(CLI::IsMember({"delete", "evict", "ready", "unready", "lose", "leader", "lagging", "settled"}));
  command.add_option("NAME", options.name, "The pod")->required()->type_name("");
  command.add_option("-n,--namespace", options.ns, "The namespace, needed only if the name is not unique")
      ->type_name("NS");
  command.add_flag("--force", options.force, "Delete the pod at once, with no grace period");
}

void add_delete(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "delete", "Delete an object from the running local server, until its manifest is edited",
                  "rollcall delete statefulset/mariadb --cascade=orphan", delete_object);
  command.add_option("KIND/NAME", options.object, "The object")->required()->type_name("");
  command.add_option("-n,--namespace", options.ns, "The namespace, needed only if the name is not unique")
      ->type_name("NS");
  command.add_option("--cascade", options.cascade, "What becomes of its dependents (default: background)")
      ->type_name("")
      ->check(CLI::IsMember({"background", "foreground", "orphan"}));
}

void add_install(CLI::App& app, Action& action) {
  const auto [command, options] =
      add_command(app, action, "install", "Copy this program into a folder, for use in another container",
                  "rollcall install /tools", install);
  command.add_option("DIR", options.folder, "The folder, which is created if it is missing")->required()->type_name("");
}

void add_probe_server(CLI::App& app, Action& action) {
  const auto [command, options] = add_command(
      app, action, "probe-server", "Serve the results of commands as HTTP probes, in a database's pod",
      "rollcall probe-server --listen :8081 --probe 'leader=redis-cli role' --match 'leader=^master$'", probe_server);
  command.add_option("--listen", options.listen, "Serve HTTP here")->type_name("ADDR:PORT")->required();
  command
      .add_option("--probe", options.probes,
                  "GET /NAME runs this, without a shell, and gives 200 if it exits with 0; may be repeated")
      ->type_name("NAME=COMMAND")
      ->allow_extra_args(false)
      ->required();
  command.add_option("--match", options.matches, "A line of that command's output must also match; may be repeated")
      ->type_name("NAME=REGEX")
      ->allow_extra_args(false);
}

int dispatch(std::vector<std::string> arguments, const Environment& environment) {
  const auto is_help_flag = [](const std::string& word) { return word == "-h" || word == "-help" || word == "--help"; };
  if (std::ranges::any_of(arguments, is_help_flag) && arguments[0].starts_with('-') && !is_help_flag(arguments[0]))
    arguments = {"help"};
  const bool wants_help = !arguments.empty() && (is_help_flag(arguments[0]) || arguments[0] == "help");
  if (!wants_help && (arguments.empty() || arguments[0].starts_with('-')))
    return run_as_coredns(arguments, environment);
  if (wants_help) {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }

  CLI::App app("Rollcall: Kubernetes cluster DNS for stateful workloads", "rollcall");
  Action action;
  for (const auto add : {add_serve, add_peers, add_explain, add_query, add_check, add_compare, add_rollout, add_cleanup,
                         add_status, add_top, add_pod, add_delete, add_install, add_probe_server, add_completion})
    add(app, action);
  app.footer(coredns_help)->require_subcommand(0, 1);

  try {
    std::reverse(arguments.begin(), arguments.end());  // CLI11 takes them in reverse order.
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

}  // namespace rollcall::commands
