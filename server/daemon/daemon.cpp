#include "server/daemon/daemon.hpp"

#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <nlohmann/json.hpp>

#include "base/net/resolver.hpp"
#include "base/text.hpp"
#include "server/config/generation.hpp"
#include "server/control/configuration_digest.hpp"
#include "server/control/requests.hpp"
#include "server/control/socket.hpp"
#include "server/daemon/http_listeners.hpp"
#include "server/daemon/resources.hpp"
#include "server/daemon/subscriptions.hpp"
#include "server/monitoring/process_metrics.hpp"
#include "zones/catalog/freshness.hpp"

namespace rollcall::daemon {
namespace {

using config::Generation;

constexpr Duration readiness_poll = 5ms;
/// A little longer than any upstream is waited for.
constexpr Duration drain_timeout = 6s;
/// For clients that have just connected to send their queries.
constexpr Duration handover_time = 500ms;
/// Workers are pinged once a second. Counting pings and not time allows for the whole process being paused.
constexpr int pings_until_stuck = 3;

/// As in Go, a host name stands for its first address.
Address first_address_of(const std::string& name) {
  const ResolvedHost host = resolve_host_blocking(name);
  if (host.addresses.empty()) throw InputError("cannot resolve " + quote(name) + ": " + host.failure);
  return host.addresses.front();
}

config::Config checked_config(const corefile::Corefile& corefile, const Options& options,
                              const Environment& environment, const Log& log) {
  config::Config config =
      config::make_config(corefile, options.plugins, options.default_port, environment, first_address_of);
  if (!config.errors.empty()) throw InputError(join(config.errors, "\n"));
  for (const std::string& warning : config.warnings) log.warning("{}", warning);
  if (options.amend) options.amend(config);
  return config;
}

/// The life of the process: start, reloads, and the way down.
class Daemon {
 public:
  Daemon(const Options& options, config::Config config, std::string fingerprint, const Environment& environment,
         const LogQueue& log_queue)
      : options_(options),
        log_queue_(log_queue),
        log_(log_queue.log()),
        fingerprint_(std::move(fingerprint)),
        process_(environment, log_,
                 options.workers.value_or(
                     config.workers.value_or(config.role == config::Role::sidecar ? 1 : default_worker_count())),
                 loop_),
        current_(first_generation(std::move(config))),
        server_(dns::ServerOptions::for_workers(process_.workers, options.sharing), process_.subscribers, log_) {
    for (const config::Plugin& directive : options.plugins) {
      if (directive.register_metrics != nullptr) directive.register_metrics(process_.metrics);
    }
  }
  ~Daemon() { process_.stop_threads(); }

  void run() {
    await_signal();
    http_.serve(current_->config().http, current_->web_configs(), http_.bind(current_->config().http));
    update_control_socket();
    start_when_ready(started_ + current_->clusters().startup_timeout());
    loop_.run();
    if (process_.failure) throw std::runtime_error(*process_.failure);
    server_.stop(drain_timeout);
  }

 private:
  enum class Phase { starting, serving, lame_duck, leaving };

  std::unique_ptr<Generation> first_generation(config::Config config) {
    process_.cluster_dns = options_.cluster_dns;
    read_cache_keys(process_.subscribers.keys, process_.environment, loop_.now());
    return std::make_unique<Generation>(std::move(config), process_, nullptr);
  }

  /// What came of reading the Corefile again: nothing at all if it is unchanged.
  struct Loaded {
    std::unique_ptr<Generation> generation = {};
    std::string fingerprint = {};
    std::string error = {};
  };

  void start_when_ready(Instant deadline) {
    if (!current_->clusters().can_answer() && loop_.now() < deadline) {
      waiting_ = loop_.after(readiness_poll, [this, deadline] { start_when_ready(deadline); });
      return;
    }
    if (!current_->clusters().can_answer() && current_->config().role == config::Role::central)
      log_.warning("starting before the cluster is synced");
    server_.serve(current_->listeners());
    phase_ = Phase::serving;
    if (options_.while_serving) serving_ = options_.while_serving(process_);
    activate();
    for (const config::BlockConfig& block : current_->config().blocks) {
      for (const config::ServedZone& served : block.served) {
        for (const SocketAddress& address : block.listeners(served)) options_.announce(served.zone, address);
      }
    }
  }

  void activate() {
    current_->activate();
    process_.subscribers.set_data_source([catalogs = current_->clusters().local_catalogs(), this] {
      return zones::describe_to_subscribers(catalogs, loop_.wall_time());
    });
    running_digest_ = control::configuration_digest(fingerprint_, process_.environment);
    update_control_socket();
    watch_workers();
    free_old_configurations();
    schedule_reload_check();
  }

  /// Only /health needs this, and an idle sidecar should not wake for nothing.
  void watch_workers() {
    const config::HttpPaths& http = current_->config().http;
    if (std::none_of(http.begin(), http.end(), [](const auto& entry) { return entry.second.contains("/health"); }))
      return worker_timer_.reset();
    worker_timer_ = loop_.every(1s, [this] {
      const bool is_stuck = server_.ping_workers() >= pings_until_stuck;
      if (is_stuck && !worker_is_stuck_) log_.error("a query worker has been stuck for {} s", pings_until_stuck);
      worker_is_stuck_ = is_stuck;
    });
  }

  void free_old_configurations() {
    if (server_.free_replaced_routers()) cleanup_timer_ = loop_.after(1s, [this] { free_old_configurations(); });
  }

  void update_control_socket() {
    const auto kind =
        current_->clusters().embedded() != nullptr ? control::ServerKind::embedded : control::ServerKind::any;
    if (std::exchange(control_socket_kind_, kind) == kind && control_socket_) return;
    try {
      control_socket_ =
          control::listen(loop_, process_.environment, kind, [this](control::Json request, control::Reply reply) {
            const control::ServerView view{
                current_->clusters(), [this] { return status(); }, [this] { return server_.read_traffic(); },
                std::min(dns::TrafficSample::window_at(loop_.now()), loop_.now() - started_ + 1s)};
            control::answer_request(std::move(request), view, std::move(reply));
          });
    } catch (const std::exception& error) {
      log_.warning("`rollcall status` will not find this server: {}", error.what());
    }
  }

  control::Json status() {
    const auto none = control::Json::array();
    const monitoring::Page readiness = page_at("/ready");
    const bool is_sidecar = current_->config().role == config::Role::sidecar;
    control::Json report{{"version", ROLLCALL_VERSION},
                         {"role", options_.expects_successor ? "node"
                                  : is_sidecar               ? "sidecar"
                                                             : "central"},
                         {"configuration", running_digest_},
                         {"started", format_timestamp(started_at_)},
                         {"ready", readiness.status == 200},
                         {"workers", process_.workers},
                         {"lastReload", last_reload_},
                         {"watches", none},
                         {"controllers", none},
                         {"upstreams", none},
                         {"subscriptions", none},
                         {"subscribers", describe_subscribers(process_.subscribers)},
                         {"caches", none}};
    for (const auto& entry : current_->clusters().entries()) entry.watches->report(report);
    current_->report(report);
    return report;
  }

  void note_reload(std::string_view error) {
    last_reload_ = {{"time", format_timestamp(loop_.wall_time())}, {"error", error}};
  }

  void schedule_reload_check() {
    const auto& timing = current_->config().reload;
    if (!timing) return reload_timer_.reset();
    reload_timer_ =
        loop_.after(random_.between(timing->interval - timing->jitter, timing->interval + timing->jitter), [this] {
          schedule_reload_check();
          reload(false);
        });
  }

  /// One at a time. A signal that comes meanwhile is not lost, since the files may have changed after they were read.
  void reload(bool even_if_unchanged) {
    if (phase_ != Phase::serving) return;
    if (std::exchange(is_loading_, true)) {
      has_pending_signal_ |= even_if_unchanged;
      return;
    }
    process_.loader_loop.post([this, previous = current_.get(), known = even_if_unchanged ? "" : fingerprint_] {
      loaded_ = load(*previous, known);
      loop_.post([this] { on_loaded(std::exchange(loaded_, {})); });
    });
  }

  /// Runs on the loader's thread, since files may be large and host names slow.
  Loaded load(const Generation& previous, const std::string& known_fingerprint) try {
    const corefile::Corefile corefile = options_.read_corefile();
    if (corefile.fingerprint == known_fingerprint) return {};
    process_.is_reloading = true;
    return {std::make_unique<Generation>(checked_config(corefile, options_, process_.environment, log_), process_,
                                         &previous),
            corefile.fingerprint};
  } catch (const std::exception& error) {
    return {.error = error.what()};
  }

  void on_loaded(Loaded loaded) {
    is_loading_ = false;
    if (phase_ != Phase::serving) return;
    if (!loaded.error.empty()) report_failed_reload(loaded.error);
    if (loaded.generation) {
      next_ = std::move(loaded.generation);
      fingerprint_ = std::move(loaded.fingerprint);
      if (!next_->clusters().can_replace(current_->clusters()))
        log_.info("reloading once the new configuration's cluster is synced");
      switch_when_ready();
    }
    if (std::exchange(has_pending_signal_, false)) reload(true);
  }

  /// A configuration that watches something new would answer SERVFAIL until it is synced, so the old one serves on.
  void switch_when_ready() {
    // A load that is under way builds on the current generation, which must stay until then.
    if (is_loading_ || !next_->clusters().can_replace(current_->clusters())) {
      waiting_ = loop_.after(10 * readiness_poll, [this] { switch_when_ready(); });
      return;
    }
    waiting_.reset();
    try {
      HttpListeners::Sockets sockets = http_.bind(next_->config().http);
      server_.serve(next_->listeners());
      http_.serve(next_->config().http, next_->web_configs(), std::move(sockets));
    } catch (const std::exception& error) {
      next_.reset();
      fingerprint_.clear();
      return report_failed_reload(error.what());
    }
    current_ = std::move(next_);
    activate();
    if (current_->config().workers.value_or(process_.workers) != process_.workers)
      log_.warning("multisocket takes effect at the next start");
    note_reload("");
    reloaded_version_ = control::corefile_sha512(fingerprint_);
    log_.info("reloaded");
    log_.info("Reloading complete");  // Tools wait for this line of CoreDNS's.
  }

  void report_failed_reload(std::string_view error) {
    failed_reloads_.add();
    note_reload(error);
    for (const std::string_view line : split(error, "\n"))
      log_.error("reload failed, keeping the old configuration: {}", line);
  }

  void await_signal() {
    signals_.async_wait([this](boost::system::error_code error, int number) {
      if (error) return;
      await_signal();
      if (number == SIGUSR1) reload(true);
      if (number == SIGTERM || number == SIGINT) shut_down(number == SIGTERM);
    });
  }

  /// Traffic keeps coming until every node has heard that this pod is leaving.
  void shut_down(bool with_lame_duck) {
    if (phase_ == Phase::leaving) return;
    const Duration lame_duck = with_lame_duck && phase_ == Phase::serving ? current_->config().lame_duck : 0s;
    if (lame_duck > 0s) log_.info("no longer ready; serving for another {}", format_duration(lame_duck));
    phase_ = Phase::lame_duck;
    process_.subscribers.is_stopping = true;
    waiting_ = loop_.after(lame_duck, [this] { leave(); });
  }

  void leave() {
    phase_ = Phase::leaving;
    serving_.reset();
    if (!options_.expects_successor) return loop_.stop();
    http_.step_aside();
    server_.step_aside();
    waiting_ = loop_.after(handover_time, [this] { loop_.stop(); });
  }

  monitoring::Page page_at(std::string_view path) {
    if (path == "/metrics") return {200, metrics()};
    if (path == "/health") {
      // A probe is slow only when this loop is busy, so the wait for a turn is what is timed.
      loop_.post([this, asked = loop_.now()] { health_durations_.record(loop_.now() - asked); });
      if (worker_is_stuck_ || !process_.ill_health.empty()) failed_health_checks_.add();
      if (worker_is_stuck_) return {503, "a query worker is stuck"};
      if (!process_.ill_health.empty()) return {503, process_.ill_health};
      return {200, "OK"};
    }
    // The probe may be meant for the successor, which shares the port.
    if (options_.expects_successor && phase_ != Phase::starting) return {200, "OK"};
    if (phase_ >= Phase::lame_duck) return {503, "shutting down"};
    return phase_ == Phase::serving && current_->clusters().is_ready() ? monitoring::Page{200, "OK"}
                                                                       : monitoring::Page{503, "kubernetes"};
  }

  std::string metrics() const {
    monitoring::Exposition out;
    monitoring::expose_process(out, started_at_);
    process_.metrics.expose(out);
    current_->expose(out);
    expose_subscribers(out, process_.subscribers);
    out.gauge({"coredns_build_info", "The version that is running."},
              {{"version", "rollcall-" ROLLCALL_VERSION}, {"revision", ""}, {"goversion", ""}}, 1);
    out.counter({"coredns_reload_failed_total", "Reloads that left the old configuration running."}, {},
                failed_reloads_);
    if (!reloaded_version_.empty())
      out.gauge({"coredns_reload_version_info", "The Corefile that was last reloaded."},
                {{"hash", "sha512"}, {"value", reloaded_version_}}, 1);
    out.counter({"coredns_health_request_failures_total", "Requests for /health that failed."}, {},
                failed_health_checks_);
    out.histogram({"coredns_health_request_duration_seconds", "Delay in serving /health."}, {}, health_durations_);
    out.counter(
        {"rollcall_log_dropped_lines_total", "Log lines that were not read fast enough, or could not be written."}, {},
        static_cast<double>(log_queue_.dropped_lines()));
    out.gauge({"rollcall_tcp_connections", "Open TCP connections from DNS clients."}, {},
              static_cast<double>(server_.tcp_connections()));
    for (const dns::ResponderCounters* worker : server_.counters()) {
      out.counter({"coredns_panics_total", "Queries that failed on an internal error."}, {}, worker->panics);
      out.counter({"rollcall_oversized_replies_total", "TCP replies cut to 65,535 bytes."}, {},
                  worker->oversized_replies);
    }
    return out.to_text();
  }

  const Options& options_;
  const LogQueue& log_queue_;
  Log log_;
  /// Of the Corefile that was loaded last, which may not be running yet.
  std::string fingerprint_;
  /// Empty until a configuration serves.
  std::string running_digest_;
  EventLoop loop_;
  Instant started_ = loop_.now();
  WallTime started_at_ = loop_.wall_time();
  boost::asio::signal_set signals_{loop_.context(), SIGTERM, SIGINT, SIGUSR1};
  config::Process process_;
  std::unique_ptr<Generation> current_;
  std::unique_ptr<Generation> next_;
  /// Only the loader's thread touches this, until it has said that it is done.
  Loaded loaded_;
  bool is_loading_ = false;
  bool has_pending_signal_ = false;
  dns::Server server_;
  HttpListeners http_{process_, [this](std::string_view path) { return page_at(path); }};

  Phase phase_ = Phase::starting;
  Random random_ = Random::seeded_by_system();
  Handle serving_;
  Handle waiting_;
  Handle reload_timer_;
  Handle key_timer_ = follow_cache_keys(process_);
  Handle control_socket_;
  control::ServerKind control_socket_kind_ = control::ServerKind::any;
  control::Json last_reload_;
  Handle cleanup_timer_;
  Handle worker_timer_;
  bool worker_is_stuck_ = false;
  Counter failed_reloads_;
  std::string reloaded_version_;
  Counter failed_health_checks_;
  Histogram<std::array<uint64_t, 5>{250'000, 2'500'000, 25'000'000, 250'000'000, 2'500'000'000}> health_durations_;
};

}  // namespace

void run(const Options& options, const Environment& environment, const LogQueue& log_queue) {
  prepare_process();
  const corefile::Corefile corefile = options.read_corefile();
  Daemon(options, checked_config(corefile, options, environment, log_queue.log()), corefile.fingerprint, environment,
         log_queue)
      .run();
}

}  // namespace rollcall::daemon
