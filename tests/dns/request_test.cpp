#include "dns/wire/reader.hpp"
#include "plugins/log/log.hpp"
#include "support/catch.hpp"
#include "support/dns_client.hpp"

using namespace rollcall;
using namespace rollcall::dns;
using namespace rollcall::test;

namespace {

constexpr uint16_t local_option = 65001;

/// Notes each event, and copies a client's option into the request.
struct RecordingHook final : Hook {
  explicit RecordingHook(Lines& into) : events(into) {}

  void on_query(Exchange& exchange) const override {
    events.emplace_back("query");
    const std::string_view value = EdnsOptions::find_in(exchange.query.edns()->options, local_option).value();
    exchange.request.upstream_options.set(local_option, value);
    exchange.request.metadata["test/tenant"] = value;
  }
  void on_upstream_result(const Exchange& /*exchange*/, const Question& question,
                          const UpstreamResult& result) const override {
    events.push_back(question.name.to_text() + " " + result.message);
  }
  void on_reply(const Exchange& /*exchange*/, std::string_view /*sent*/) const override {
    events.emplace_back("reply");
  }

  Lines& events;
};

/// Needs two lookups, and so runs three times.
struct TwoLookups final : Handler {
  explicit TwoLookups(Lines& into) : events(into) {}

  Outcome serve(const Question& /*question*/, Exchange& exchange) const override {
    Request& request = exchange.request;
    for (const Name& needed : {name("one"), name("two")}) {
      if (!request.lookups.is_retracing()) events.push_back("needs " + needed.to_text());
      if (request.lookups.find(this, {needed}) != nullptr) continue;
      const std::string sent(request.upstream_options.find(local_option).value());
      request.lookups.add(this, {needed},
                          [sent](const auto& done) { done(std::make_shared<UpstreamResult>(UpstreamResult{sent})); });
      return Outcome::waiting;
    }
    exchange.reply.options = request.upstream_options.wire();
    return Outcome::answered;
  }

  Lines& events;
};

}  // namespace

TEST_CASE("hooks run once, and options and metadata outlast replays") {
  Lines events;
  DirectClient client;
  client.serve(chain(std::make_unique<RecordingHook>(events), std::make_unique<TwoLookups>(events),
                     std::make_unique<QueryLog>(
                         std::vector<QueryLog::Rule>{{ZoneList::everything(), LogFormat("{/test/tenant} {/unset}")}},
                         SocketAddress(), client.logged.log)));
  EdnsOptions options;
  options.set(local_option, "red");
  options.set(10, "12345678");
  options.set(local_option, "blue");
  const std::string reply = client.send(query_for("a A", Edns{.options = options.wire()}));

  CHECK(events == Lines{"query", "needs one.", "one. blue", "needs two.", "two. blue", "reply"});
  CHECK(client.logged.text == "blue -\n");
  CHECK(decode(reply).edns);
  CHECK(reply.ends_with(std::string_view("\0\x08\xfd\xe9\0\4blue", 10)));
}
