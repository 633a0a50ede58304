#include "dns/handlers/forward.hpp"

#include "app/config/assembly.hpp"
#include "app/config/setup.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "dns/forward/resolv_conf.hpp"

namespace rollcall::config {
namespace {

constexpr size_t max_upstreams = 15;

struct Target {
  SocketAddress address = {};
  bool tls = false;
  std::string server_name = {};
  /// If set, stands for the servers in this file.
  std::string resolv_conf = {};
};

struct Forwarding {
  Directive directive;
  std::vector<Target> targets = {};
  dns::Forward::Options handler = {};
  dns::ForwardPolicy policy = {};
  dns::HealthCheck health = {};
  Duration expire = 10s;
  /// `[CERT KEY] [CA]`
  std::vector<std::string> tls_files = {};
  std::string tls_server_name = {};
};

Target read_target(Line directive, std::string text) {
  Target target{.tls = text.starts_with("tls://")};
  const std::string shown = quote(text);
  if (target.tls || text.starts_with("dns://")) text.erase(0, 6);
  if (text.find("://") != std::string::npos) directive.fail(shown + ": only dns:// and tls:// upstreams are supported");
  if (const size_t percent = text.find('%'); target.tls && percent != std::string::npos) {
    target.server_name = text.substr(percent + 1, text.find_first_of(":]", percent) - percent - 1);
    text.erase(percent, target.server_name.size() + 1);
  }

  if (const auto address = SocketAddress::parse(text, target.tls ? 853 : 53);
      address && !address->address.is_unspecified()) {
    target.address = *address;
  } else if (!target.tls && (text.find('/') != std::string::npos || FileVersion::of(text) != FileVersion())) {
    target.resolv_conf = text;
  } else {
    directive.fail(shown + " is neither an IP address nor a resolv.conf file");
  }
  return target;
}

std::vector<dns::Rcode> read_rcodes(Line line) {
  std::vector<dns::Rcode> codes{line.rcode(0)};
  for (size_t i = 1; i < line.args.size(); ++i) codes.push_back(line.rcode(i));
  return codes;
}

void read_health_check(Line line, dns::HealthCheck& health) {
  health.interval = std::max<Duration>(line.duration(0), 10ms);
  for (size_t i = 1; i < line.args.size(); ++i) {
    if (line.choice(i, {"no_rec", "domain"}) == "domain") {
      health.domain = line.domain(++i);
    } else {
      health.recursion_desired = false;
    }
  }
}

Setup::OptionReaders options_of(Forwarding& f) {
  return {
      {"except",
       [&](Line line) {
         line.expect_args(1, Directive::unlimited);
         std::vector<dns::Name> names = line.zones(0, {}).names();
         names.insert(names.end(), f.handler.except.names().begin(), f.handler.except.names().end());
         f.handler.except = dns::ZoneList(names);
       }},
      {"force_tcp",
       [&](Line line) {
         if (line.as_flag()) f.handler.transport = f.health.transport = dns::Transport::tcp;
       }},
      {"prefer_udp",
       [&](Line line) {
         if (line.as_flag() && !f.handler.transport) f.handler.transport = dns::Transport::udp;
       }},
      {"expire", [&](Line line) { f.expire = line.exactly(1).duration(0); }},
      {"max_fails", [&](Line line) { f.health.max_fails = line.exactly(1).number(0, 0, INT32_MAX); }},
      {"health_check", [&](Line line) { read_health_check(line, f.health); }},
      {"policy",
       [&](Line line) {
         f.policy.order = static_cast<dns::ForwardPolicy::Order>(
             line.exactly(1).index_of(0, {"random", "round_robin", "sequential"}));
       }},
      {"max_concurrent",
       [&](Line line) {
         // 16-bit IDs must stay plentiful.
         const uint32_t most = std::min(line.exactly(1).number(0, 0, INT32_MAX), 32768U);
         if (most > 0) f.policy.max_concurrent = most;
       }},
      {"failover", [&](Line line) { f.policy.failover = read_rcodes(line); }},
      {"next", [&](Line line) { f.handler.next = read_rcodes(line); }},
      {"failfast_all_unhealthy_upstreams", [&](Line line) { f.policy.fail_fast = line.as_flag(); }},
      {"tls_servername", [&](Line line) { f.tls_server_name = line.exactly(1).text(0); }},
      {"tls",
       [&](Line line) {
         line.expect_args(0, 3);
         f.tls_files = line.args;
       }},
  };
}

std::vector<Target> expand_targets(const std::vector<Target>& given) {
  std::vector<Target> targets;
  for (const Target& target : given) {
    if (target.resolv_conf.empty()) {
      targets.push_back(target);
      continue;
    }
    const auto servers = dns::ResolvConf::read(target.resolv_conf).servers;
    if (servers.empty()) throw InputError({target.resolv_conf}, "there is no usable nameserver line");
    for (const SocketAddress& server : servers) targets.push_back({server});
  }
  if (targets.size() > max_upstreams) throw InputError(fmt::format("there are more than {} upstreams", max_upstreams));
  return targets;
}

std::unique_ptr<dns::Link> make_link(const Forwarding& f, const Target& target, EventLoop& loop) {
  if (!target.tls) return dns::make_plain_link(loop, target.address, f.expire);
  TlsSettings tls;
  if (f.tls_files.size() % 2 == 1) tls.authorities = read_text_file(f.tls_files.back());
  if (f.tls_files.size() >= 2) {
    tls.certificate = read_text_file(f.tls_files[0]);
    tls.key = read_text_file(f.tls_files[1]);
  }
  const std::string& name = target.server_name.empty() ? f.tls_server_name : target.server_name;
  return dns::make_tls_link(loop, target.address, f.expire, make_tls_client_context(tls),
                            name.empty() ? target.address.address.to_string() : name);
}

std::shared_ptr<dns::Forwarder> make_forwarder(const Forwarding& f, Process& process) {
  std::vector<std::unique_ptr<dns::Upstream>> upstreams;
  for (const Target& target : expand_targets(f.targets)) {
    const std::string name = target.address.to_string();
    upstreams.push_back(std::make_unique<dns::Upstream>(name, make_link(f, target, process.upstream_loop), f.health,
                                                        process.registry.upstream(name), process.upstream_loop));
  }
  return dns::Forwarder::make(std::move(upstreams), f.policy, process.registry.forwarding(), process.upstream_loop,
                              process.log);
}

}  // namespace

void read_forward(Line directive, Setup& setup) {
  Forwarding f{directive};
  setup.read_options(directive, options_of(f));
  directive.expect_args(2, Directive::unlimited);
  f.handler.zones = dns::ZoneList(directive.reading([&] { return corefile::ZoneKey::parse(directive.args[0]).zones; }));
  for (size_t i = 1; i < directive.args.size(); ++i) {
    // One variable may hold several.
    for (const std::string_view text : split(directive.args[i], " "))
      f.targets.push_back(read_target(directive, std::string(text)));
  }
  if (f.targets.empty()) directive.fail("needs an upstream");
  f.policy.debug = setup.debug;

  setup.block.options.recursive = setup.block.options.chaos = true;
  if (setup.before_forward) setup.add(std::exchange(setup.before_forward, nullptr));
  setup.add([f, forwarder = Shared<dns::Forwarder>()](Assembly& assembly) {
    const auto make = [&] { return f.directive.reading([&] { return make_forwarder(f, assembly.process); }); };
    assembly.add<dns::Forward>(f.handler, forwarder.get(make));
  });
}

}  // namespace rollcall::config
