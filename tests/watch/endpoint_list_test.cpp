#include "watch/objects/endpoint_list.hpp"

#include "base/random.hpp"
#include "support/catch.hpp"
#include "support/dns_client.hpp"

using namespace rollcall;

TEST_CASE("packed endpoints come back as they went in, whatever their names share") {
  const Lines names{"", "d", "db-1", "db-10", "db-2", "web-5d8f7c-abcde", std::string(253, 'd')};
  const auto describe = [](const watch::Endpoint& of) {
    return fmt::format("{} {} {}/{} {} {} {}", of.address.to_string(), of.ready, of.hostname, of.pod_name, of.pod_uid,
                       of.terminating, of.locality);
  };
  Random random(1);
  const auto any_name = [&]() -> std::string_view { return names[random.below(names.size())]; };
  for (int round = 0; round < 200; ++round) {
    watch::EndpointList list;
    Lines given;
    for (size_t count = random.below(6); count > 0; --count) {
      const watch::Endpoint endpoint{test::ip(random.below(2) == 0 ? "10.0.0.1" : "fd00::1"),
                                     random.below(2) == 0,
                                     any_name(),
                                     any_name(),
                                     random.below(2) * random.next(),
                                     random.below(2) == 0,
                                     any_name()};
      list.push_back(endpoint);
      given.push_back(describe(endpoint));
    }
    Lines read;
    for (const watch::Endpoint& endpoint : list) read.push_back(describe(endpoint));
    REQUIRE(read == given);
  }
}
