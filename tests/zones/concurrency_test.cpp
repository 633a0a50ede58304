#include <thread>

#include "base/text.hpp"
#include "support/catch.hpp"
#include "support/zone_rig.hpp"

using namespace rollcall;
using namespace rollcall::test;

TEST_CASE("the hash index agrees with a multimap under random edits") {
  zones::Reclaimer reclaimer;
  zones::HashIndex<uint32_t> index(reclaimer);
  std::set<std::pair<uint32_t, uint32_t>> model;
  Random random(3);
  for (int step = 0; step < 20000; ++step) {
    const auto hash = static_cast<uint32_t>(2 + random.below(300) * 7);
    const auto value = static_cast<uint32_t>(random.below(4));
    if (model.emplace(hash, value).second) {
      index.insert(hash, value);
    } else {
      model.erase({hash, value});
      index.erase(hash, value);
    }
    std::set<std::pair<uint32_t, uint32_t>> found;
    index.for_each(hash, [&](uint32_t each) { found.emplace(hash, each); });
    REQUIRE(std::equal(found.begin(), found.end(), model.lower_bound({hash, 0}), model.lower_bound({hash + 1, 0})));
  }
}

TEST_CASE("readers see each Service whole while the writer churns and the tables grow", "[threads]") {
  ZoneRig rig;
  const std::vector<watch::Endpoint> even{{ip("10.0.0.1"), true, "stays"}, {ip("10.0.0.2"), true, "even"}};
  const std::vector<watch::Endpoint> odd{{ip("10.0.0.1"), true, "stays"}, {ip("10.0.0.3"), true, "odd"}};
  rig.service("db");
  rig.slice("db", "db", even);

  std::atomic<bool> done = false;
  std::atomic<int> rounds = 0;
  std::atomic<int> wrong = 0;
  const auto read = [&](size_t worker) {
    DirectClient ask(worker);
    ask.serve(rig.router);
    for (; !done; ++rounds) {
      const std::string all = ask("db.n.svc.z A");
      const bool whole = all == "10.0.0.1, 10.0.0.2" || all == "10.0.0.1, 10.0.0.3";
      if (!whole || ask("1.0.0.10.in-addr.arpa PTR") != "stays.db.n.svc.z." || ask("0.10.in-addr.arpa A") != "NODATA")
        ++wrong;
    }
  };
  std::thread first(read, 1);
  std::thread second(read, 2);
  for (int step = 0; step < 5000 || rounds < 500; ++step) {
    rig.slice("db", "db", step % 2 == 0 ? odd : even);
    rig.service(fmt::format("s{}", step % 2000), fmt::format("10.96.{}.{}", step / 250 % 250, step % 250));
  }
  done = true;
  first.join();
  second.join();
  CHECK(wrong == 0);
}
