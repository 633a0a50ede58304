#include "server/daemon/reporter.hpp"

#include <functional>
#include <utility>

#include "server/control/configuration_digest.hpp"
#include "server/control/requests.hpp"
#include "server/daemon/subscriptions.hpp"
#include "server/monitoring/process_metrics.hpp"

namespace rollcall::daemon {

void Reporter::note_activation() {
  running_digest_ = control::configuration_digest(from_.reloader.fingerprint(), from_.process.environment);
  isolation_.note_activation(from_.reloader.current(), from_.process.main_loop.wall_time());
  update_control_socket();
}

void Reporter::update_control_socket() {
  const bool is_embedded = from_.reloader.current().clusters().embedded() != nullptr;
  const auto kind = is_embedded ? control::ServerKind::embedded : control::ServerKind::any;
  if (std::exchange(control_socket_kind_, kind) == kind && control_socket_) return;

  EventLoop& loop = from_.process.main_loop;
  const auto answer = [this, &loop](control::Json request, control::Reply reply) {
    const control::ServerView view{from_.reloader.current().clusters(),
                                   [this] { return status(); },
                                   [this] { return from_.server.read_traffic(); },
                                   std::min(dns::TrafficSample::window_at(loop.now()), loop.now() - started_ + 1s),
                                   loop.now(),
                                   std::bind_front(&dns::Server::answer_as, &from_.server)};
    control::answer_request(std::move(request), view, std::move(reply));
  };
  try {
    control_socket_ = control::listen(loop, from_.process.environment, kind, answer);
  } catch (const std::exception& error) {
    from_.process.log.warning("`rollcall status` will not find this server: {}", error.what());
  }
}

bool Reporter::has_recent_pod_query() const {
  // A few pods that keep their connections open can be silent for minutes. A longer time would let one test from a
  // debugging pod conceal for longer that no other pod's queries arrive.
  constexpr Duration recent = 5min;
  const std::optional<Instant> last = from_.server.last_pod_query();
  return last && from_.process.main_loop.now() - *last < recent;
}

control::Json Reporter::describe_pod_queries() const {
  const Instant since = from_.server.last_pod_query().value_or(started_);
  return {{"recent", has_recent_pod_query()}, {"quietSeconds", whole_seconds(from_.process.main_loop.now() - since)}};
}

control::Json Reporter::status() const {
  const config::Generation& current = from_.reloader.current();
  const char* const role = from_.node != nullptr                            ? "node"
                           : current.config().role == config::Role::sidecar ? "sidecar"
                                                                            : "central";
  const auto none = control::Json::array();
  control::Json report{{"version", ROLLCALL_VERSION},
                       {"role", role},
                       {"configuration", running_digest_},
                       {"started", format_timestamp(started_at_)},
                       {"ready", from_.is_ready()},
                       {"healthy", from_.watchdog.is_healthy()},
                       {"workers", from_.process.workers},
                       {"lastReload", from_.reloader.last_reload()},
                       {"fileErrors", none},
                       {"watches", none},
                       {"controllers", none},
                       {"upstreams", none},
                       {"subscriptions", none},
                       {"subscribers", describe_subscribers(from_.process.subscribers)},
                       {"secrets", describe_secrets(from_.process.subscribers.secrets)},
                       {"isolation", isolation_.describe()},
                       {"podQueries", describe_pod_queries()},
                       {"caches", none}};
  if (from_.node != nullptr) report["leftoverRules"] = from_.node->leftover_rules();
  for (const auto& entry : current.clusters().entries()) entry.watches->report(report);
  current.report(report);
  return report;
}

std::string Reporter::metrics() const {
  monitoring::Exposition out;
  monitoring::expose_process(out, started_at_);
  from_.process.metrics.expose(out);
  from_.reloader.expose(out);
  from_.watchdog.expose(out);
  expose_subscribers(out, from_.process.subscribers);
  isolation_.expose(out, from_.reloader.current().clusters());
  const dns::SubscriptionHub::Counts subscribers = from_.process.subscribers.counts();
  out.gauge(
      {"rollcall_takes_pod_queries", "1 if a pod has asked in the last 5 minutes, or a node cache is subscribed."}, {},
      has_recent_pod_query() || subscribers.keyed + subscribers.anonymous > 0 ? 1 : 0);
  out.gauge({"coredns_build_info", "The version that is running."},
            {{"version", "rollcall-" ROLLCALL_VERSION}, {"revision", ""}, {"goversion", ""}}, 1);
  out.counter(
      {"rollcall_log_dropped_lines_total", "Log lines that were not read fast enough, or could not be written."}, {},
      static_cast<double>(from_.log_queue.dropped_lines()));
  out.gauge({"rollcall_tcp_connections", "Open TCP connections from DNS clients."}, {},
            static_cast<double>(from_.server.tcp_connections()));
  for (const dns::ResponderCounters* worker : from_.server.counters()) {
    out.counter({"coredns_panics_total", "Queries that failed on an internal error."}, {}, worker->panics);
    out.counter({"rollcall_oversized_replies_total", "TCP replies truncated to 65,535 bytes."}, {},
                worker->oversized_replies);
  }
  return out.to_text();
}

}  // namespace rollcall::daemon
