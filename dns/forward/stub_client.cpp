#include "dns/forward/stub_client.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

std::vector<OwnedRecord> own(const std::vector<Record>& records) {
  std::vector<OwnedRecord> owned;
  for (const Record& record : records)
    owned.push_back({Name(record.owner), record.type, record.ttl, std::string(record.data), record.klass});
  return owned;
}

}  // namespace

Answer Answer::read(const UpstreamResult& result, const Question& question) {
  Reply reply;
  if (!read_response(result.message, question, reply)) return {.failure = result.failure};
  if (reply.truncated) return {.failure = "the reply is too large even for TCP"};
  keep_relevant_records(question, reply);
  return {reply.rcode, own(reply.answer), own(reply.additional), "the server said " + to_text(reply.rcode)};
}

std::shared_ptr<Forwarder> make_stub_forwarder(const std::vector<SocketAddress>& servers, EventLoop& loop) {
  std::vector<std::unique_ptr<Upstream>> upstreams;
  for (const SocketAddress& server : servers) {
    upstreams.push_back(std::make_unique<Upstream>(server.to_string(), Upstream::Links::plain(loop, {server}),
                                                   HealthCheck{.max_fails = 0}, std::make_shared<UpstreamCounters>(),
                                                   loop));
  }
  return Forwarder::make(std::move(upstreams),
                         {ForwardPolicy::Order::sequential, {Rcode::server_failure, Rcode::refused}},
                         std::make_shared<ForwarderCounters>(), loop);
}

StubClient::StubClient(const std::vector<SocketAddress>& servers, Transport transport)
    : transport_(transport), forwarder_(make_stub_forwarder(servers, loop_)) {}

Answer StubClient::ask(NameView name, Type type) {
  Answer answer;
  forwarder_->fetch({.name = Name(name), .type = type, .transport = transport_}, forwarder_->admit({}).value(),
                    [&](const std::shared_ptr<const UpstreamResult>& result) {
                      answer = Answer::read(*result, {name, type});
                      loop_.stop();
                    });
  loop_.run();
  return answer;
}

SocketAddress parse_server(const std::string& text, const std::string& flag) {
  const auto server = SocketAddress::parse(text, 53);
  if (!server || server->address.is_unspecified())
    throw InputError(flag + ": " + quote(text) + " is not an address such as 10.96.0.10 or 127.0.0.1:1053");
  return *server;
}

}  // namespace rollcall::dns
