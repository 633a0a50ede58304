#include <cstdlib>

#include "dns/wire/master_file.hpp"
#include "plugins/cache/caching.hpp"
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
  store.insert(CacheKey("popular"), {"x", {}, 30});
  for (int i = 0; i < 3000; ++i) {
    store.insert(CacheKey(std::to_string(i)), {std::string(message_size, 'x')});
    REQUIRE(store.find(CacheKey("popular")) != nullptr);
  }
  CHECK(store.size() == (message_size == 10 ? 1000 : 17));
  CHECK(store.bytes() <= 1000 * CacheStore::bytes_per_entry);
}

namespace {

void fill(CacheStore& store, const std::string& client, int count, Instant now = {}, size_t size = 10) {
  for (int i = 0; i < count; ++i) {
    store.insert(CacheKey(client + "/" + std::to_string(i)),
                 {.message = std::string(size, 'x'), .stored = now, .ttl = 30, .owner = ip(client)});
  }
}

int kept(CacheStore& store, const std::string& client, int count) {
  int found = 0;
  for (int i = 0; i < count; ++i) found += store.find(CacheKey(client + "/" + std::to_string(i))) != nullptr ? 1 : 0;
  return found;
}

}  // namespace

TEST_CASE("a flood of names or of bytes evicts only its own entries") {
  CacheStore store(1000, 0s);
  const size_t size = GENERATE(10U, 60000U);
  fill(store, "10.0.0.1", 300);
  fill(store, "10.0.0.2", 3000, {}, size);
  fill(store, "10.0.0.3", 100);
  CHECK(kept(store, "10.0.0.1", 300) == 300);
  CHECK(kept(store, "10.0.0.3", 100) == 100);
  CHECK(store.size() <= 1000);
  CHECK(store.bytes() <= 1000 * CacheStore::bytes_per_entry);
}

TEST_CASE("two floods share the store evenly") {
  CacheStore store(1000, 0s);
  fill(store, "10.0.0.1", 2000);
  fill(store, "10.0.0.2", 2000);
  CHECK(std::abs(kept(store, "10.0.0.1", 2000) - 500) <= 1);
}

TEST_CASE("an entry that a neighbour uses outlives the flood of the client that fetched it") {
  CacheStore store(100, 0s);
  store.insert(CacheKey("shared"), {.message = "x", .stored = {}, .ttl = 30, .owner = ip("10.0.0.2")});
  store.find(CacheKey("shared"))->note_served(ip("10.0.0.1"), {});
  store.find(CacheKey("shared"))->note_served(ip("10.0.0.2"), {});
  fill(store, "10.0.0.2", 1000);
  CHECK(store.find(CacheKey("shared")) != nullptr);
}

TEST_CASE("pods that are gone do not hold the store against one that runs") {
  const bool serves_stale = GENERATE(false, true);
  CacheStore store(100, serves_stale ? 24h : 0h);
  for (int pod = 0; pod < 100; ++pod) fill(store, "10.0.1." + std::to_string(pod), 1);
  const Instant later = Instant() + (serves_stale ? 11min : 1min);
  store.find(CacheKey("10.0.1.0/0"))->note_served(ip("10.0.1.0"), later - 40s);
  fill(store, "10.0.0.1", 200, later);
  CHECK(kept(store, "10.0.0.1", 200) == (serves_stale ? 99 : 100));
  CHECK(kept(store, "10.0.1.0", 1) == (serves_stale ? 1 : 0));
}
