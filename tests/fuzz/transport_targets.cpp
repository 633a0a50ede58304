#include <set>
#include <string>

#include "base/base64.hpp"
#include "dns/forward/https/session.hpp"
#include "dns/pipeline/tsig_gate.hpp"
#include "fuzz/targets.hpp"
#include "plugins/tsig/key_file.hpp"
#include "support/dns_client.hpp"

namespace rollcall::test {

void signed_query(std::string_view input) {
  static DirectClient client;  // Making it takes far longer than a query.
  static const auto router = chain(std::make_unique<dns::TsigGate>(
      dns::TsigGate::Policy{dns::ZoneList::everything(), {{name("key"), {"secret"}}}, /*requires_all_types=*/true}));
  client.serve(router);
  const std::string reply = client.send(input);
  require(reply.empty() != dns::Query::is_answerable(input) && client.counters().panics.get() == 0);
  if (reply.empty()) return;
  const dns::Query query(input);
  require(reply.size() <= dns::reply_size_limit(query, dns::Transport::udp));
  require(query.is_signed() || !dns::TsigRecord::find(reply));
  decode(reply);
}

void key_file(std::string_view input) {
  if (const auto bytes = from_base64(input)) require(to_base64url(*bytes).size() <= input.size());
  try {
    for (const dns::KeyStatement& key : dns::parse_key_file(input, "f")) require(!key.secret.empty());
  } catch (const InputError&) {
    return;
  }
}

void https_response(std::string_view input) {
  constexpr size_t piece_size = 37;
  for (const auto make : {dns::DohSession::over_http1, dns::DohSession::over_http2}) {
    const auto session = make({"dns.example"});
    std::set<dns::Session::StreamId> waiting;
    for (size_t at = 0; at < input.size() && session->failure().empty(); at += piece_size) {
      while (waiting.size() < 4 && session->has_room())
        require(waiting.insert(session->start(query_for("a.example A"))).second);
      session->take_output();
      session->receive(input.substr(at, piece_size));
      for (const auto& result : session->take_results()) {
        require(waiting.erase(result.stream) == 1 && result.message.empty() != result.failure.empty() &&
                result.message.size() <= dns::max_message_size);
      }
    }
  }
}

}  // namespace rollcall::test
