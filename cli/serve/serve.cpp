#include "cli/serve/serve.hpp"

#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/serve/log_choice.hpp"
#include "plugins/list.hpp"
#include "server/daemon/daemon.hpp"

namespace rollcall::commands {
namespace {

using corefile::Directive;

constexpr uint16_t default_port = 1053;

/// A Corefile line whose errors are reported against `flag`.
Directive line(const std::string& flag, std::string name, std::vector<std::string> args = {}) {
  return {std::move(name), std::move(args), {}, {flag}};
}

Directive kubernetes_for(const ServeOptions& options) {
  Directive kubernetes = line("--zone", "kubernetes", {options.zone, "in-addr.arpa", "ip6.arpa"});
  const auto add = [&](Directive option) { kubernetes.options.push_back(std::move(option)); };
  add(line("serve", "pods", {"insecure"}));
  const cluster::SourceSettings& source = options.source;
  if (!source.manifests.empty()) add(line("--manifests", "manifests", source.manifests));
  if (source.manifests.empty()) add(line("--kubeconfig", "kubeconfig", {source.kubeconfig, source.context}));
  const std::string controllers = join(options.controllers, " ");
  if (const auto words = split(controllers, ", "); !words.empty())
    add(line("--controllers", "controllers", {words.begin(), words.end()}));
  if (!options.manifest_namespace.empty()) add(line("-n", "manifest_namespace", {options.manifest_namespace}));
  if (!options.pod_startup.empty()) add(line("--pod-startup", "pod_startup", {options.pod_startup}));
  if (!options.namespaces.empty()) add(line("--namespace", "watch_namespaces", options.namespaces));
  if (options.selector) add(line("--selector", "labels", {*options.selector}));
  if (!options.state_dir.empty()) add(line("--state-dir", "state_dir", {options.state_dir}));
  if (options.probes) add(line("--probes", "probes", {"on"}));
  if (!options.upstreams.empty()) add(line("--upstream", "fallthrough", {"in-addr.arpa", "ip6.arpa"}));
  return kubernetes;
}

corefile::Corefile corefile_for(const ServeOptions& options) {
  corefile::Corefile corefile;
  for (const std::string& text : options.listen) {
    const auto address = SocketAddress::parse(text, default_port);
    if (!address)
      throw InputError("--listen: " + quote(text) + " is not an address such as 127.0.0.1:1053 or [::1]:1053");

    corefile::ServerBlock& block = corefile.blocks.emplace_back(corefile::ServerBlock{.place = {"serve"}});
    block.directives = {line("--listen", "bind", {address->address.to_string()}), line("serve", "errors"),
                        line("serve", "loadbalance"), kubernetes_for(options)};
    const auto zones = options.upstreams.empty() ? block.directives.back().args : std::vector<std::string>{"."};
    for (const std::string& zone : zones) block.keys.push_back(fmt::format("{}:{}", zone, address->port));
    if (!options.health.empty()) block.directives.push_back(line("--health", "health", {options.health}));
    if (options.metrics) block.directives.push_back(line("--metrics", "prometheus", {*options.metrics}));
    if (options.upstreams.empty()) continue;

    Directive forward = line("--upstream", "forward", options.upstreams);
    forward.args.insert(forward.args.begin(), ".");
    Directive cache = line("serve", "cache", {"30"});
    if (!options.namespaces.empty()) {
      // A sidecar stays small, keeps the short TTLs of members, and serves stale answers without delay.
      cache.options = {line("serve", "success", {"1024", "30", "0"}), line("serve", "denial", {"1024", "30", "0"}),
                       line("serve", "servfail", {"0"})};
      forward.options = {line("serve", "failfast_all_unhealthy_upstreams")};
    }
    block.directives.insert(block.directives.end(), {forward, cache});
  }
  return corefile;
}

int run_server(const ServeOptions& options, Log::Format log_format, const Environment& environment) {
  const auto zone = dns::Name::parse(options.zone);
  if (!zone || !watch::is_dns_subdomain(zone->view().to_host_text())) {
    throw InputError("--zone: " + quote(options.zone) + " is not a domain name");
  }
  // An empty value usually comes from an unset variable in a pod's arguments, so it is an error.
  if (options.selector && trim(*options.selector).empty()) throw InputError("--selector: needs labels, such as app=db");
  if (options.metrics && options.metrics->empty()) throw InputError("--metrics: needs an address, such as :9153");
  const LogQueue log_queue(STDERR_FILENO, log_format);
  const Log log = log_queue.log();
  const auto announce = [&](dns::NameView served, const SocketAddress& address) {
    if (zone->view().is_within(served)) log.info("serving {} on {}", zone->to_text(), address.to_string());
  };
  daemon::run({.plugins = plugins::all(),
               .read_corefile = [&] { return corefile_for(options); },
               .workers = options.workers,
               .announce = announce},
              environment, log_queue);
  return exit_done;
}

}  // namespace

int serve(const ServeOptions& options, const Environment& environment) {
  const Log::Format format = choose_log_format(options.log_format, environment);
  return run_with_log_format(format, [&] { return run_server(options, format, environment); });
}

}  // namespace rollcall::commands
