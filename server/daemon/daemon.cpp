#include "server/daemon/daemon.hpp"

#include <algorithm>
#include <csignal>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

#include "server/daemon/http_listeners.hpp"
#include "server/daemon/reporter.hpp"
#include "server/daemon/resources.hpp"
#include "server/daemon/subscriptions.hpp"
#include "zones/catalog/freshness.hpp"

namespace rollcall::daemon {
namespace {

constexpr Duration sync_poll_interval = 5ms;
constexpr Duration predecessor_poll_interval = 20ms;
/// This is a little longer than any upstream is waited for.
constexpr Duration drain_timeout = 6s;
/// This lets clients that have just connected send their queries, before a node cache leaves them to its successor.
constexpr Duration handover_time = 500ms;

size_t worker_count(const Options& options, const config::Config& config) {
  return options.workers.value_or(
      config.workers.value_or(config.role == config::Role::sidecar ? 1 : default_worker_count()));
}

/// Takes the process through its phases, from start to shutdown.
class Daemon {
 public:
  Daemon(const Options& options, config::Config config, std::string fingerprint, const Environment& environment,
         const LogQueue& log_queue)
      : options_(options),
        process_(environment, log_queue.log(), worker_count(options, config), loop_),
        reloader_(options, prepared_process(), std::move(config), std::move(fingerprint),
                  {.may_reload = [this] { return phase_ == Phase::waiting || phase_ == Phase::serving; },
                   .switch_listeners = std::bind_front(&Daemon::switch_listeners, this),
                   .on_reloaded =
                       [this] {
                         if (phase_ == Phase::serving) activate();
                       }}),
        server_(dns::ServerOptions::for_workers(process_.workers, options.sharing), process_.subscribers, process_.log),
        reporter_({process_, reloader_, watchdog_, server_, log_queue, options.node,
                   [this] { return readiness_page().status == 200; }}) {
    for (const config::Plugin& plugin : options.plugins) {
      if (plugin.register_metrics != nullptr) plugin.register_metrics(process_.metrics);
    }
  }

  ~Daemon() { process_.stop_threads(); }

  void run() {
    await_signal();
    listen_when_allowed();
    reporter_.update_control_socket();
    loop_.run();
    if (process_.failure) throw std::runtime_error(*process_.failure);
    server_.stop(drain_timeout);
  }

 private:
  /// Only a node cache waits. While the server is starting, it answers probes but no queries.
  enum class Phase { waiting, starting, serving, lame_duck, leaving };

  config::Generation& current() const { return reloader_.current(); }

  config::Process& prepared_process() {
    if (options_.node != nullptr) process_.cluster_dns = options_.node->cluster_dns();
    read_shared_secrets(process_.subscribers.secrets, process_.environment, loop_.now());
    return process_;
  }

  void listen_when_allowed() {
    if (options_.node != nullptr && !options_.node->may_listen(process_)) {
      next_phase_ = loop_.after(predecessor_poll_interval, [this] { listen_when_allowed(); });
      return;
    }
    phase_ = Phase::starting;
    http_.serve(current().config().http, current().web_configs(), http_.bind(current().config().http));
    serve_when_synced(started_ + current().clusters().startup_timeout());
  }

  void serve_when_synced(Instant deadline) {
    const bool can_answer = current().clusters().can_answer();
    if (!can_answer && loop_.now() < deadline) {
      next_phase_ = loop_.after(sync_poll_interval, [this, deadline] { serve_when_synced(deadline); });
      return;
    }
    if (!can_answer && current().config().role == config::Role::central)
      process_.log.warning("starting before the cluster is synced");
    describe_data_to_subscribers();
    server_.serve(current().listeners());
    phase_ = Phase::serving;
    if (options_.node != nullptr)
      node_role_ = options_.node->while_serving(process_, [this] { return watchdog_.is_responsive(); });
    activate();
    for (const config::BlockConfig& block : current().config().blocks) {
      for (const config::ServedZone& served : block.served) {
        for (const SocketAddress& address : block.listeners(served)) options_.announce(served.zone, address);
      }
    }
  }

  void switch_listeners(const config::Generation& next) {
    if (phase_ != Phase::serving) return;
    HttpListeners::Sockets sockets = http_.bind(next.config().http);
    server_.serve(next.listeners());
    http_.serve(next.config().http, next.web_configs(), std::move(sockets));
  }

  void activate() {
    current().activate();
    describe_data_to_subscribers();
    reporter_.note_activation();
    start_watchdog();
    free_old_configurations();
  }

  void describe_data_to_subscribers() {
    process_.subscribers.set_data_source([this, catalogs = current().clusters().local_catalogs()] {
      return zones::describe_to_subscribers(catalogs, loop_.wall_time());
    });
  }

  /// A node cache gives its traffic back as soon as a thread is stuck. Otherwise only /health needs the watchdog, and
  /// an idle sidecar should not wake up for nothing.
  void start_watchdog() {
    if (options_.node != nullptr) return watchdog_.start(250ms);
    const auto has_health = [](const auto& address) { return address.second.contains("/health"); };
    std::ranges::any_of(current().config().http, has_health) ? watchdog_.start(1s) : watchdog_.stop();
  }

  void free_old_configurations() {
    if (server_.free_replaced_routers()) cleanup_timer_ = loop_.after(1s, [this] { free_old_configurations(); });
  }

  void await_signal() {
    signals_.async_wait([this](boost::system::error_code error, int number) {
      if (error) return;
      await_signal();
      if (number == SIGUSR1) reloader_.reload(/*is_forced=*/true);
      if (number == SIGTERM || number == SIGINT) shut_down(/*with_lame_duck=*/number == SIGTERM);
    });
  }

  /// Queries keep coming until kube-proxy on every node has heard that this pod is leaving.
  void shut_down(bool with_lame_duck) {
    if (phase_ == Phase::leaving) return;
    const Duration lame_duck = with_lame_duck && phase_ == Phase::serving ? current().config().lame_duck : 0s;
    if (lame_duck > 0s) process_.log.info("no longer ready; serving for another {}", format_duration(lame_duck));
    phase_ = Phase::lame_duck;
    process_.subscribers.is_stopping = true;
    next_phase_ = loop_.after(lame_duck, [this] { leave(); });
  }

  void leave() {
    phase_ = Phase::leaving;
    node_role_.reset();
    if (options_.node == nullptr) return loop_.stop();
    http_.step_aside();
    server_.step_aside();
    next_phase_ = loop_.after(handover_time, [this] { loop_.stop(); });
  }

  monitoring::Page page_at(std::string_view path) {
    if (path == "/metrics") return {200, reporter_.metrics()};
    return path == "/health" ? watchdog_.health_page() : readiness_page();
  }

  monitoring::Page readiness_page() const {
    using monitoring::Page;
    const bool is_stopping = phase_ >= Phase::lame_duck;
    if (options_.node != nullptr) return options_.node->is_ready(is_stopping) ? Page{200, "OK"} : Page{503, "forward"};
    if (is_stopping) return {503, "shutting down"};
    return phase_ == Phase::serving && current().clusters().is_ready() ? Page{200, "OK"} : Page{503, "kubernetes"};
  }

  const Options& options_;
  EventLoop loop_;
  Instant started_ = loop_.now();
  boost::asio::signal_set signals_{loop_.context(), SIGTERM, SIGINT, SIGUSR1};
  Phase phase_ = Phase::waiting;

  config::Process process_;
  Reloader reloader_;
  dns::Server server_;
  Watchdog watchdog_{process_, server_};
  Reporter reporter_;
  HttpListeners http_{process_, [this](std::string_view path) { return page_at(path); }};

  Handle node_role_;
  Handle next_phase_;
  Handle secrets_timer_ = follow_shared_secrets(process_);
  Handle cleanup_timer_;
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
