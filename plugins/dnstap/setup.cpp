#include "plugins/common/setup.hpp"

#include <sys/un.h>

#include <algorithm>
#include <optional>

#include "base/net/sockets.hpp"
#include "base/text.hpp"
#include "plugins/common/certificates.hpp"
#include "plugins/dnstap/dnstap.hpp"
#include "plugins/dnstap/frame_listener.hpp"
#include "plugins/dnstap/frame_sender.hpp"

namespace rollcall::plugins::dnstap_plugin {
namespace {

struct Tap {
  bool listens = false;
  bool is_tls = false;
  bool verifies = true;
  dns::TapEndpoint endpoint;
  /// The server certificate for `dnstap listen tls://`.
  std::optional<config::TlsFiles> certificates;
  size_t queue_bytes = 4 << 20;
  dns::Dnstap::Options options{host_name(), "Rollcall-" ROLLCALL_VERSION};
};
using Taps = std::vector<Tap>;
/// The listeners, by endpoint and settings. Server blocks share them, and collectors stay connected across a reload.
using OpenListeners = std::map<std::string, std::weak_ptr<dns::FrameListener>>;

void read_endpoint(Line directive, const std::string& given, Tap& tap) {
  std::string_view text = given;
  tap.is_tls = text.starts_with("tls://");
  if (!tap.is_tls && !text.starts_with("tcp://")) {
    tap.endpoint.address = text.substr(text.starts_with("unix://") ? 7 : 0);
    if (tap.endpoint.address.empty() || tap.endpoint.address.size() >= sizeof(sockaddr_un::sun_path))
      directive.fail(quote(given) + " is not a socket's path, of 1 to 107 bytes");
    return;
  }
  text.remove_prefix(6);
  const size_t colon = text.rfind(':');
  const uint16_t port =
      colon == std::string_view::npos ? 0 : parse_integer<uint16_t>(text.substr(colon + 1)).value_or(0);
  if (port == 0) directive.fail(quote(given) + " is not " + given.substr(0, 6) + "HOST:PORT");
  std::string host(text.substr(0, colon));
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  if (host.empty()) host = tap.listens ? "::" : "127.0.0.1";
  tap.endpoint = {host, port};
}

/// Parses `[listen] ENDPOINT [full [BUFFER [QUEUE]]]`. As in CoreDNS, any other word may stand in the position of
/// `full`.
void read_arguments(Line directive, const BlockParser& parser, Tap& tap) {
  tap.listens = directive.text(0) == "listen";
  const size_t first = tap.listens ? 1 : 0;
  read_endpoint(directive, directive.text(first), tap);
  // CoreDNS has both a write buffer and a queue. We have one queue, whose size is multiplied by the larger of the two
  // numbers.
  size_t factor = 1;
  for (size_t i = first + 1; i < directive.args.size(); ++i) {
    const std::string& word = directive.args[i];
    if (i > first + 3) {
      parser.warn(directive, "dnstap: " + quote(word) + " has no effect");
    } else if (i > first + 1 || parse_integer<uint32_t>(word).value_or(0) > 0) {
      factor = std::max<size_t>(factor, directive.number(i, 1, 4096));
    } else if (word == "full") {
      tap.options.includes_messages = true;
    } else {
      parser.warn(directive, "dnstap: " + quote(word) + " is not `full`, so the DNS messages are left out");
    }
  }
  tap.queue_bytes *= factor;
}

Tap read_tap(Line directive, const BlockParser& parser) {
  Tap tap;
  read_arguments(directive, parser, tap);
  const auto applies = [&](Line line) {
    if (!tap.is_tls) parser.warn(line, line.name + ": has no effect, since the endpoint is not tls://");
    return tap.is_tls;
  };
  const auto read_certificates = [&](Line line) {
    if (!tap.listens) line.fail("is only for `dnstap listen`");
    line.expect_args(2, 3);
    if (std::ranges::count(line.args, "") > 0) line.fail("a path is empty");
    if (!applies(line)) return;
    tap.certificates = config::TlsFiles{line.args[0], line.args[1], line.args.size() == 3 ? line.args[2] : ""};
    check_certificates(line, *tap.certificates, parser);
  };
  parser.read_options(directive, {{"identity", [&](Line line) { tap.options.identity = line.exactly(1).text(0); }},
                                  {"version", [&](Line line) { tap.options.version = line.exactly(1).text(0); }},
                                  {"extra", [&](Line line) { tap.options.extra = line.exactly(1).text(0); }},
                                  {"skipverify", [&](Line line) { tap.verifies = !applies(line.exactly(0)); }},
                                  {"tls", read_certificates}});
  if (tap.certificates && !tap.certificates->authorities.empty())
    tap.certificates->client_auth = tap.verifies ? ClientAuth::require_and_verify : ClientAuth::verify_if_given;
  return tap;
}

Taps parse(Lines lines, BlockParser& parser) {
  Taps taps;
  parser.read_each(lines, [&](Line line) {
    Tap tap = read_tap(line, parser);
    if (tap.listens && tap.is_tls && !tap.certificates)
      return parser.warn(line, "dnstap: has no effect, since `listen tls://` needs `tls CERT KEY`");
    taps.push_back(std::move(tap));
  });
  return taps;
}

void expose(Exposition& out, const Labels& labels, const std::atomic<uint64_t>& dropped) {
  out.counter({"rollcall_dnstap_dropped_total", "Messages dropped because a collector did not read them in time."},
              labels, static_cast<double>(dropped));
}

std::unique_ptr<dns::FrameQueue> make_queue(const Tap& tap, config::Process& process) {
  return std::make_unique<dns::FrameQueue>(tap.queue_bytes, process.metrics.counters(expose, {}));
}

std::shared_ptr<dns::FrameQueue> build_sender(const Tap& tap, ChainBuilder& builder) {
  config::Process& process = builder.process();
  auto tls = tap.is_tls ? make_tls_client_context({.authorities = "", .verify = tap.verifies}) : nullptr;
  const auto sender =
      std::make_shared<dns::FrameSender>(tap.endpoint, std::move(tls), make_queue(tap, process), process.log);
  builder.run_while_active([sender] {
    sender->start();
    return Handle(sender);
  });
  return {sender, &sender->queue()};
}

std::shared_ptr<dns::FrameQueue> build_listener(const Tap& tap, ChainBuilder& builder) {
  config::Process& process = builder.process();
  const TlsServerSource tls = tap.certificates ? follow_certificates(*tap.certificates, builder) : nullptr;
  auto& known =
      process.shared
          .get<OpenListeners>()[fmt::format("{:?} {} {} {}", tap.endpoint.address, tap.endpoint.port, tap.queue_bytes,
                                            tap.certificates ? tap.certificates->client_policy() : "")];
  auto listener = known.lock();
  if (!listener)
    known = listener = std::make_shared<dns::FrameListener>(tap.endpoint, make_queue(tap, process), process.log);
  builder.run_while_active([listener, tls] {
    listener->start(tls);
    return Handle(listener);
  });
  return {listener, &listener->queue()};
}

void build(const Taps& taps, ChainBuilder& builder) {
  if (builder.process().is_offline) return;
  for (const Tap& tap : taps) {
    const auto queue = tap.listens ? build_listener(tap, builder) : build_sender(tap, builder);
    for (Chain& chain : builder.chains()) chain.add<dns::Dnstap>(tap.options, queue, chain.address);
  }
}

}  // namespace

Plugin plugin() {
  return describe("dnstap", parse, build,
                  {.chained_options = {{"identity", 1}, {"version", 1}, {"extra", 1}, {"skipverify", 0}}});
}

}  // namespace rollcall::plugins::dnstap_plugin
