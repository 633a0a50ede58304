#include "plugins/dnstap/dnstap.hpp"

#include <protozero/pbf_writer.hpp>

namespace rollcall::dns {
namespace {

// These numbers come from dnstap.proto. The tag after each `seconds` field is that of its nanoseconds.
enum MessageType { client_query = 5, client_response = 6, forwarder_query = 7, forwarder_response = 8 };
namespace envelope_tag {
enum : uint32_t { identity = 1, version = 2, extra = 3, message = 14, type = 15 };
}
namespace message_tag {
enum : uint32_t {
  type = 1,
  family = 2,
  protocol = 3,
  query_address = 4,
  response_address = 5,
  query_port = 6,
  response_port = 7,
  query_seconds = 8,
  query_message = 10,
  response_seconds = 12,
  response_message = 14
};
}

}  // namespace

struct Dnstap::Event {
  MessageType type;
  std::string_view message;
  /// How long ago the query was sent or received.
  Duration age;
  bool is_tcp;
  std::optional<SocketAddress> upstream = {};
};

void Dnstap::on_query(Exchange& exchange) const {
  if (exchange.request.is_refresh) return;
  report(exchange, {client_query, exchange.query.packet(), 0s, exchange.request.arrival.transport == Transport::tcp});
}

void Dnstap::on_upstream_result(const Exchange& exchange, const Question& question,
                                const UpstreamResult& result) const {
  const auto upstream = SocketAddress::parse(result.upstream, 0);
  if (!upstream) return;
  // Identical questions share one upstream query, so we report an equivalent query rather than the bytes that were
  // sent.
  const std::string query = make_query(exchange.query.id(), flag::recursion_desired, question, std::nullopt);
  report(exchange, {forwarder_query, query, result.took, result.went_over_tcp, upstream});
  if (!result.message.empty())
    report(exchange, {forwarder_response, result.message, result.took, result.went_over_tcp, upstream});
}

void Dnstap::on_reply(const Exchange& exchange, std::string_view sent) const {
  const Arrival& arrival = exchange.request.arrival;
  report(exchange, {client_response, sent, exchange.request.now - arrival.time, arrival.transport == Transport::tcp});
}

void Dnstap::report(const Exchange& exchange, const Event& event) const {
  std::string frame;
  protozero::pbf_writer out(frame);
  out.add_bytes(envelope_tag::identity, options_.identity);
  out.add_bytes(envelope_tag::version, options_.version);
  if (!options_.extra.empty()) out.add_bytes(envelope_tag::extra, extra_.expand({exchange, event.message, listener_}));
  out.add_enum(envelope_tag::type, 1);
  {
    protozero::pbf_writer message(out, envelope_tag::message);
    const auto add_endpoint = [&](uint32_t address_tag, uint32_t port_tag, const SocketAddress& endpoint) {
      message.add_bytes(address_tag, std::string(endpoint.address.bytes()));
      message.add_uint32(port_tag, endpoint.port);
    };
    const auto add_time = [&](uint32_t seconds_tag, Duration since_epoch) {
      message.add_uint64(seconds_tag, static_cast<uint64_t>(whole_seconds(since_epoch)));
      message.add_fixed32(seconds_tag + 1, static_cast<uint32_t>((since_epoch % 1s).count()));
    };
    const SocketAddress& client = exchange.request.client_for_bookkeeping();
    const Duration now = exchange.worker.scheduler.wall_time().time_since_epoch();
    const bool is_response = event.type == client_response || event.type == forwarder_response;
    message.add_enum(message_tag::type, event.type);
    message.add_enum(message_tag::family, event.upstream.value_or(client).address.is_v4() ? 1 : 2);
    message.add_enum(message_tag::protocol, event.is_tcp ? 2 : 1);
    add_endpoint(message_tag::query_address, message_tag::query_port, client);
    if (event.upstream) add_endpoint(message_tag::response_address, message_tag::response_port, *event.upstream);
    add_time(message_tag::query_seconds, now - event.age);
    if (is_response) add_time(message_tag::response_seconds, now);
    if (options_.includes_messages)
      message.add_bytes(is_response ? message_tag::response_message : message_tag::query_message, event.message.data(),
                        event.message.size());
  }
  queue_->add(frame);
}

}  // namespace rollcall::dns
