#include "dns/handlers/caching.hpp"
#include "dns/wire/master_file.hpp"
#include "support/catch.hpp"
#include "support/dns_client.hpp"

using namespace rollcall;
using namespace rollcall::dns;
using namespace rollcall::test;

namespace {

constexpr const char* soa = "test. 600 SOA a. b. 1 1 1 1 40";

struct Script {
  Rcode rcode = Rcode::no_error;
  Lines answer{"a.test. 100 A 10.0.0.1"};
  Lines authority = {};
  int asked = 0;
};

class Scripted final : public Handler {
 public:
  explicit Scripted(Script& script) : script_(script) {}
  Outcome serve(const Question& /*question*/, Exchange& exchange) const override {
    ++script_.asked;
    Reply& reply = exchange.reply;
    reply.rcode = script_.rcode;
    reply.source = "forward";
    for (const std::string& line : script_.answer) reply.answer.push_back(reply.keep(parse_record(line).view()));
    for (const std::string& line : script_.authority) reply.authority.push_back(reply.keep(parse_record(line).view()));
    return Outcome::answered;
  }

 private:
  Script& script_;
};

struct CacheRig {
  explicit CacheRig(const CacheOptions& options = {}) {
    client.serve(chain(std::make_unique<CacheLookup>(std::make_shared<Cache>(options, counters)),
                       std::make_unique<Scripted>(upstream)));
  }

  /// The first record of the reply, after waiting.
  std::string after(Duration wait) {
    client.scheduler.advance(wait);
    const Decoded reply = client.ask("a.test A");
    return !reply.answer.empty()     ? reply.answer[0]
           : reply.authority.empty() ? reply.rcode
                                     : reply.authority[0].substr(0, 12);
  }

  Script upstream;
  std::shared_ptr<std::vector<CacheCounters>> counters = std::make_shared<std::vector<CacheCounters>>(1);
  DirectClient client;
};

}  // namespace

TEST_CASE("TTLs are clamped, and age") {
  CacheRig rig({.success = {.max_ttl = 30}});
  CHECK(rig.after(0s) == "a.test. 30 A 10.0.0.1");
  CHECK(rig.after(29s) == "a.test. 1 A 10.0.0.1");
  CHECK(rig.upstream.asked == 1);
  rig.upstream.answer = {"a.test. 1 A 10.0.0.2"};
  CHECK(rig.after(1s) == "a.test. 5 A 10.0.0.2");
}

TEST_CASE("keepttl shows the original TTL until it runs out") {
  CacheRig rig({.keep_ttl = true});
  rig.after(0s);
  CHECK(rig.after(99s) == "a.test. 100 A 10.0.0.1");
  CHECK(rig.upstream.asked == 1);
}

TEST_CASE("denials last for the SOA's minimum, and without an SOA not at all") {
  CacheRig rig;
  rig.upstream = {Rcode::name_error, {}, {}};
  CHECK(rig.after(0s) == "NXDOMAIN");
  rig.upstream.authority = {soa};
  CHECK(rig.after(0s) == "test. 40 SOA");
  CHECK(rig.after(10s) == "test. 30 SOA");
  CHECK(rig.upstream.asked == 2);
}

TEST_CASE("a CNAME chain that ends in nothing is a denial, and needs an SOA to be cached") {
  CacheRig rig;
  rig.upstream.answer = {"a.test. 100 CNAME b.test."};
  rig.after(0s);
  rig.upstream.authority = {soa};
  rig.after(0s);
  CHECK(rig.after(1s) == "a.test. 39 CNAME b.test.");
  CHECK(rig.upstream.asked == 2);
}

TEST_CASE("disable stops one side from being stored") {
  CacheRig rig({.denial = {.disabled = ZoneList({name("test")})}});
  rig.upstream = {Rcode::name_error, {}, {soa}};
  rig.after(0s);
  rig.upstream = {};
  CHECK(rig.after(0s) == "a.test. 100 A 10.0.0.1");
  rig.after(0s);
  CHECK(rig.upstream.asked == 1);
}

TEST_CASE("only popular entries are prefetched") {
  CacheRig rig({.prefetch = {.hits = 2}});
  rig.after(0s);
  rig.upstream.answer = {"a.test. 100 A 10.0.0.2"};
  CHECK(rig.after(92s) == "a.test. 8 A 10.0.0.1");
  CHECK(rig.after(1s) == "a.test. 7 A 10.0.0.1");
  CHECK(rig.after(1s) == "a.test. 99 A 10.0.0.2");
  CHECK(rig.upstream.asked == 2);
}

TEST_CASE("stale entries outlast an upstream's failure, up to their limit") {
  const bool verify = GENERATE(false, true);
  CacheRig rig({.stale_for = 1h, .verify_stale = verify});
  rig.after(0s);
  rig.upstream = {Rcode::server_failure, {}};
  CHECK(rig.after(200s) == "a.test. 0 A 10.0.0.1");
  CHECK(rig.after(10s) == "a.test. 0 A 10.0.0.1");
  rig.upstream = {Rcode::no_error, {"a.test. 100 A 10.0.0.2"}};
  CHECK(rig.after(10s) == (verify ? "a.test. 100 A 10.0.0.2" : "a.test. 0 A 10.0.0.1"));
  CHECK(rig.after(0s) == "a.test. 100 A 10.0.0.2");
  rig.upstream = {Rcode::server_failure, {}};
  CHECK(rig.after(2h) == "SERVFAIL");
}

TEST_CASE("the store is bounded in entries and in bytes, and keeps what is used") {
  CacheStore store(1000);
  const size_t message_size = GENERATE(10U, 60000U);
  store.insert({"popular", "x"});
  for (int i = 0; i < 3000; ++i) {
    store.insert({std::to_string(i), std::string(message_size, 'x')});
    REQUIRE(store.find("popular") != nullptr);
  }
  CHECK(store.size() == (message_size == 10 ? 1000 : 18));
  CHECK(store.bytes() <= 1000 * CacheStore::bytes_per_entry);
}
