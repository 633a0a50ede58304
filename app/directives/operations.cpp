#include "app/config/assembly.hpp"
#include "app/config/setup.hpp"
#include "base/text.hpp"
#include "dns/handlers/loop_detector.hpp"

namespace rollcall::config {
namespace {

void serve_over_http(Line directive, Setup& setup, const std::string& default_address, const std::string& path) {
  directive.expect_args(0, 1);
  const std::string& given = directive.args.empty() ? default_address : directive.args[0];
  constexpr std::string_view localhost = "localhost";
  const auto address =
      SocketAddress::parse(given.starts_with(localhost) ? "127.0.0.1" + given.substr(localhost.size()) : given, 0);
  if (!address || address->port == 0)
    directive.fail(quote(given) + " is not an address such as :8080 or 127.0.0.1:8080");
  // As in Go, 0.0.0.0 takes in IPv6 too.
  setup.config.http[{address->address.is_unspecified() ? Address::any_v6() : address->address, address->port}].insert(
      path);
}

}  // namespace

void read_health(Line directive, Setup& setup) {
  Duration& lame_duck = setup.config.lame_duck;
  setup.read_options(directive,
                     {{"lameduck", [&](Line line) { lame_duck = std::max(lame_duck, line.exactly(1).duration(0)); }}});
  serve_over_http(directive, setup, ":8080", "/health");
}

void read_ready(Line directive, Setup& setup) {
  // The two come to the same: once synced, a cluster has answers for good.
  setup.read_options(directive, {{"monitor", [](Line line) {
                                    line.exactly(1).choice(0, {"until-ready", "continuously"});
                                  }}});
  serve_over_http(directive, setup, ":8181", "/ready");
}

void read_prometheus(Line directive, Setup& setup) {
  setup.read_options(directive);
  serve_over_http(directive, setup, "localhost:9153", "/metrics");
  setup.add([](Assembly& assembly) {
    assembly.add<dns::TrafficCounter>(
        assembly.process.registry.traffic(server_label(assembly.address), assembly.block.zone().to_text()));
  });
}

void read_reload(Line directive, Setup& setup) {
  setup.read_options(directive);
  directive.expect_args(0, 2);
  const Duration interval = directive.args.empty() ? 30s : directive.duration(0);
  const Duration jitter = directive.args.size() < 2 ? 15s : directive.duration(1);
  if (interval < 2s || jitter < 1s) directive.fail("the interval must be at least 2s, and the jitter at least 1s");
  setup.config.reload = {interval, std::min(jitter, interval / 2)};
}

void read_loop(Line directive, Setup& setup) {
  setup.read_options(directive.exactly(0));
  setup.add([](Assembly& assembly) {
    const auto probes = std::make_shared<dns::LoopDetector::Probes>(assembly.block.zone());
    Scheduler& main = assembly.process.main_loop;
    assembly.add<dns::LoopDetector>(
        probes, [&main, here = assembly.address](const dns::Question& question, const SocketAddress& from) {
          const std::string cause = fmt::format(
              "plugin/loop: Loop ({} -> {}) detected: the query \"HINFO {}\" came back. An upstream in `forward` leads "
              "to this "
              "server; a resolv.conf that names a local stub such as 127.0.0.53 is the usual cause",
              from.to_string(), here.to_string(), question.name.to_text());
          main.post([cause] { throw std::runtime_error(cause); });
        });
    assembly.generation.run_while_active(
        [probes, &main, here = assembly.address] { return dns::send_loop_probes(probes, here, main); });
  });
}

}  // namespace rollcall::config
