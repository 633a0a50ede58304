#include "tools/daemon/daemon.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

#include "base/text.hpp"
#include "tools/config/assembly.hpp"
#include "tools/daemon/resources.hpp"

namespace rollcall::daemon {
namespace {

constexpr Duration readiness_poll = 5ms;
/// A little longer than any upstream is waited for.
constexpr Duration drain_timeout = 6s;

config::Config load_config(const Options& options, const Environment& environment, const Log& log) {
  config::Config config = config::make_config(options.read_corefile(), options.default_port, environment);
  if (!config.errors.empty()) throw InputError(join(config.errors, "\n"));
  for (const std::string& warning : config.warnings) log.warning("{}", warning);
  return config;
}

class Daemon {
 public:
  Daemon(const Options& options, config::Config config, const Environment& environment, const Log& log)
      : options_(options),
        signals_(loop_.context(), SIGTERM, SIGINT),
        process_{environment, log, options.workers.value_or(config.workers.value_or(default_worker_count()))},
        generation_(std::move(config), process_, nullptr),
        server_(dns::ServerOptions::for_workers(process_.workers, options.sharing), log) {}

  int run() {
    signals_.async_wait([this](boost::system::error_code, int) { loop_.stop(); });
    loop_.post([this] { serve_when_ready(loop_.now() + generation_.startup_timeout()); });
    loop_.run();
    server_.stop(drain_timeout);
    return 0;
  }

 private:
  void serve_when_ready(Instant deadline) {
    if (!generation_.is_ready() && loop_.now() < deadline) {
      timer_ = loop_.after(readiness_poll, [this, deadline] { serve_when_ready(deadline); });
      return;
    }
    if (!generation_.is_ready())
      process_.log.warning("starting before the cluster is synced; its names get SERVFAIL until then");
    server_.serve(generation_.listeners());
    for (const config::BlockConfig& block : generation_.config().blocks) {
      for (const config::ServedZone& served : block.served) {
        for (const SocketAddress& address : block.listeners(served)) options_.announce(served.zone, address);
      }
    }
  }

  const Options& options_;
  EventLoop loop_;
  boost::asio::signal_set signals_;
  config::Process process_;
  config::Generation generation_;
  dns::Server server_;
  Handle timer_;
};

}  // namespace

int run(const Options& options, const Environment& environment, const Log& log) {
  prepare_process();
  return Daemon(options, load_config(options, environment, log), environment, log).run();
}

}  // namespace rollcall::daemon
