#include "dns/subscription/node/subscription.hpp"
#include "dns/subscription/replica/subscribers.hpp"
#include "dns/wire/framing.hpp"
#include "fuzz/targets.hpp"
#include "support/zone_rig.hpp"

namespace rollcall::test {
namespace {

/// Stands for a replica that says whatever the input does.
struct ScriptedConnection : dns::UpstreamConnection {
  explicit ScriptedConnection(Callbacks to) : listener(std::move(to)) {}

  bool is_writable() const override { return true; }
  void send_bytes(std::string bytes) override {
    require(dns::dso::Message::parse(std::string_view(bytes).substr(dns::frame_prefix_size)).has_value());
  }
  std::string_view protocol() const override { return ""; }
  void close() override { is_open = false; }
  TlsTicket ticket() const override { return {}; }

  Callbacks listener;
  bool is_open = true;
};

}  // namespace

void messages_from_node(std::string_view input) {
  static ZoneRig rig;  // Making it takes far longer than a session.
  if (!rig.publisher->catalog().is_ready()) {
    rig.service("db");
    rig.slice("a", "db", {{ip("10.0.0.1"), true, "db-0"}});
  }
  SimulatedScheduler scheduler;
  RecordedLog logged;
  dns::Responder responder({0, scheduler, Random(1)}, logged.log);
  dns::SubscriptionHub hub;
  hub.secrets.update("a-key-that-no-input-has", "key", scheduler.now());
  dns::Subscribers subscribers(hub, responder, scheduler, Random(1), {});

  const SocketAddress node{ip("10.1.0.1"), 4000};
  dns::ReplicaHandshake handshake;
  while (!handshake.slot) {
    const auto message = dns::take_frame(input);
    if (!message) return;
    handshake.answer(*message, node.address, hub);
  }
  const auto session =
      subscribers.add(node, std::move(handshake), std::make_shared<dns::Route>(dns::Route{rig.router}), [] {});
  for (size_t at = 0; at < input.size() && session->receive(input.substr(at, 23)); at += 23) {
    if (at % 5 == 4) subscribers.invalidate(dns::Invalidation::total(), {});
    scheduler.advance(1ms);
  }

  const std::string output = session->take_output();
  std::string_view rest = output;
  while (const auto message = dns::take_frame(rest)) require(message->size() >= dns::header_size);
  require(rest.empty() && !session->is_authenticated() && responder.counters().panics.get() == 0);
}

void messages_from_replica(std::string_view input) {
  DirectClient client;
  const dns::SharedSecrets secrets;
  std::vector<std::shared_ptr<ScriptedConnection>> connections;
  const auto connect = [&](dns::UpstreamConnection::Callbacks listener) {
    return connections.emplace_back(std::make_shared<ScriptedConnection>(std::move(listener)));
  };
  auto subscription =
      dns::Subscription::start("replica", connect, secrets, client.scheduler, Random(1), client.logged.log, {});

  ConcurrencyLimit limit(4096);
  size_t unanswered = 0;
  while (const auto message = dns::take_frame(input)) {
    if (const auto permit = limit.acquire(client.source.address)) {
      ++unanswered;
      subscription->relay({.client = client.source.address,
                           .query = "query",
                           .admission = {&limit, *permit, client.scheduler.now() + 5s},
                           .done = [&](const auto&) { --unanswered; }});
    }
    // An empty message lets time pass.
    client.scheduler.advance(message->empty() ? 400ms : 1ms);
    ScriptedConnection& current = *connections.back();
    if (current.is_open) current.listener.on_writable();
    if (current.is_open && !message->empty()) current.listener.on_message(*message);
  }

  // Whatever was said, once the replica falls silent every query ends, once.
  client.scheduler.advance(10s);
  require(unanswered == 0);
  subscription.reset();
  client.scheduler.advance(1ms);
}

}  // namespace rollcall::test
