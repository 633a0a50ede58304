#include "dns/forward/stub_client.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

std::vector<OwnedRecord> own(const std::vector<Record>& records) {
  std::vector<OwnedRecord> owned;
  for (const Record& record : records) owned.push_back(OwnedRecord::copy_of(record));
  return owned;
}

}  // namespace

Answer Answer::read(const UpstreamResult& result, const Question& question) {
  Reply reply;
  if (!read_response(result.message, question, reply)) return {.failure = result.failure};
  const bool is_cut = may_be_cut(result.message, reply);
  keep_relevant_records(question, reply);
  if (is_cut) {
    return {.failure = "the reply is too large even for TCP, so records may be missing",
            .is_cut = true,
            .partial_records = own(reply.answer)};
  }
  return {.rcode = reply.rcode,
          .records = own(reply.answer),
          .additional = own(reply.additional),
          .failure = "the server said " + to_text(reply.rcode),
          .remark = std::string(reply.extended_error.value_or(ExtendedError()).text)};
}

std::shared_ptr<Forwarder> make_stub_forwarder(const std::vector<SocketAddress>& servers, EventLoop& loop) {
  const auto make_upstream = [&loop](const SocketAddress& server) {
    return std::make_unique<Upstream>(server.to_string(), Upstream::Links::plain(loop, {server}),
                                      HealthCheck{.max_fails = 0}, std::make_shared<UpstreamCounters>(), loop);
  };
  std::vector<UpstreamTarget> targets;
  for (const SocketAddress& server : servers) targets.push_back({server, make_upstream});
  return Forwarder::make(std::move(targets),
                         {ForwardPolicy::Order::sequential, {Rcode::server_failure, Rcode::refused}},
                         std::make_shared<ForwarderCounters>(), loop);
}

StubClient::StubClient(const std::vector<SocketAddress>& servers, Transport transport)
    : transport_(transport), forwarder_(make_stub_forwarder(servers, loop_)) {}

Answer StubClient::ask(NameView name, Type type) {
  Answer answer;
  forwarder_->fetch({.name = Name(name), .type = type, .transport = transport_},
                    forwarder_->admit({}, loop_.now()).value(),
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
