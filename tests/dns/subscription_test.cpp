#include "base/limits/concurrency_limit.hpp"
#include "dns/subscription/replica/hub.hpp"
#include "dns/subscription/replica/interest.hpp"
#include "dns/subscription/replica/subscribers.hpp"
#include "support/catch.hpp"
#include "support/dns_client.hpp"

using namespace rollcall;
using namespace rollcall::dns;
using namespace rollcall::test;

TEST_CASE("a removed key stays good for the grace period, and no longer") {
  const Instant start;
  SharedSecrets central;
  SharedSecrets node;
  node.update("the-first-key-of-all\r\n", "node", start);
  central.update("the-first-key-of-all", "central", start);
  CHECK_FALSE(central.verify("another challenge", node.prove("challenge")));
  central.update("the-second-key-of-all", "central", start + 9min);
  CHECK(central.verify("challenge", node.prove("challenge")));
  central.update("the-second-key-of-all", "central", start + 11min);
  CHECK_FALSE(central.verify("challenge", node.prove("challenge")));
  CHECK_THROWS_WITH(central.update("short", "central", start), "central: secret 1 is shorter than 16 characters");
  CHECK_FALSE(SharedSecrets().verify("challenge", SharedSecrets().prove("challenge")));
}

TEST_CASE("a comment in the key file is not a key") {
  SharedSecrets central;
  SharedSecrets node;
  central.update("# rotated in December\nthe-first-key-of-all\n# old", "central", {});
  node.update("# rotated in December\nthe-second-key-of-all", "node", {});
  CHECK_FALSE(central.verify("challenge", node.prove("challenge")));
}

TEST_CASE("no pod of a large cluster is mistaken for one that floods") {
  ConcurrencyLimit limit(1000);
  for (int i = 0; i < 1000; ++i) REQUIRE(limit.acquire(ip("10.244.1.6")));
  int refused = 0;
  for (int i = 0; i < 65536; ++i) {
    const auto permit = limit.acquire(ip("10.244." + std::to_string(i / 256) + "." + std::to_string(i % 256)));
    if (permit) limit.release(*permit);
    refused += permit ? 0 : 1;
  }
  CHECK(refused == 1);
}

TEST_CASE("a full server refuses newcomers, and keeps places for those with a key") {
  SubscriptionHub hub(16);
  std::vector<Handle> places;
  const auto admit_all = [&](const char* address, bool is_authenticated) {
    const size_t before = places.size();
    while (Handle place = hub.admit(ip(address), is_authenticated)) places.push_back(std::move(place));
    return places.size() - before;
  };
  CHECK(admit_all("10.0.0.1", false) == 8);
  CHECK(admit_all("10.0.0.2", false) == 4);
  CHECK(admit_all("10.0.0.3", true) == 4);
  places.clear();
  CHECK(admit_all("10.0.0.1", false) == 8);
}

TEST_CASE("interest is told once, and stays within its limits") {
  Interest interest(2, 100);
  for (const Interest::Slot slot : std::initializer_list<Interest::Slot>{3, 1, 3}) interest.add(10, slot, {});
  interest.add(20, 1, {});
  CHECK_FALSE(interest.excess(0));
  interest.add(30, 1, {});
  CHECK(interest.excess(15) == 20);
  CHECK(interest.excess(35) == 10);
  CHECK(interest.take(10) == std::vector<Interest::Slot>{1, 3});
  CHECK(interest.take(10).empty());
  CHECK_FALSE(interest.excess(0));
}

TEST_CASE("invalidations are batched only while they are frequent") {
  SimulatedScheduler clock;
  Responder responder({0, clock, Random(1)}, Log::discarding());
  SubscriptionHub hub;
  Subscribers subscribers(hub, responder, clock, Random(1), {.prompt_messages = 10});
  int messages = 0;
  std::shared_ptr<Subscribers::Session> session;
  session =
      subscribers.add({}, {}, std::make_shared<Route>(), [&] { messages += session->take_output().empty() ? 0 : 1; });
  const auto messages_for = [&](int changes, Duration gap) {
    messages = 0;
    for (int i = 0; i < changes; ++i) {
      subscribers.invalidate(Invalidation::total(), clock.now());
      clock.advance(gap);
    }
    return messages;
  };

  CHECK(messages_for(5, 1ms) == 5);
  messages_for(40, 1ms);
  clock.advance(75ms);
  CHECK(messages_for(80, 10ms) == 10);
  CHECK(messages_for(1, 74ms) == 0);
  clock.advance(1ms);
  CHECK(messages == 1);

  // A reply takes the invalidation along, and no empty message follows.
  CHECK(messages_for(1, 1ms) == 0);
  CHECK_FALSE(session->take_output().empty());
  clock.advance(2s);
  CHECK(messages == 0);
  CHECK(messages_for(1, 1us) == 1);
}

TEST_CASE("a flood of tags pushes out only its own") {
  Interest interest(1000, 10000);
  Random random(1);
  const auto add = [&](const std::string& client, int count) {
    for (int i = 0; i < count; ++i) {
      interest.add(make_tag('s', client + std::to_string(i)), 1, ip(client));
      while (const auto tag = interest.excess(static_cast<Tag>(random.next()))) interest.take(*tag);
    }
  };
  add("10.0.0.1", 20);
  add("10.0.0.2", 5000);
  CHECK(interest.is_flooding(ip("10.0.0.2"), {.tags = {make_tag('s', "new")}}));
  CHECK_FALSE(interest.is_flooding(ip("10.0.0.2"), {.tags = {make_tag('s', "10.0.0.10")}}));
  CHECK_FALSE(interest.is_flooding(ip("10.0.0.1"), {.tags = {make_tag('s', "new")}}));
  for (int i = 0; i < 20; ++i) CHECK(interest.take(make_tag('s', "10.0.0.1" + std::to_string(i))).size() == 1);
}

TEST_CASE("beside a flood there is room for a busy client, and then still for light ones") {
  ConcurrencyLimit limit(1000);
  const auto take_all = [&](const char* client) {
    int count = 0;
    while (limit.acquire(ip(client))) ++count;
    return count;
  };
  CHECK(take_all("10.0.0.1") == 1000);
  CHECK(take_all("10.0.0.2") == 125);
  CHECK(take_all("10.0.0.3") == 17);
}
