#include "base/limits/fair_queue.hpp"

#include <string>
#include <vector>

#include "base/loop/simulated_scheduler.hpp"
#include "support/catch.hpp"

using namespace rollcall;

TEST_CASE("clients take turns at costly work, and a dropped job is skipped") {
  SimulatedScheduler scheduler;
  FairQueue queue(scheduler);
  std::string worked;
  std::string done;
  std::vector<Handle> jobs;
  const auto add = [&](const char* client, char name, bool is_urgent = false) {
    jobs.push_back(queue.add(Address::parse(client).value(), {scheduler, [&worked, name] { worked += name; },
                                                              [&done, name] { done += name; }, is_urgent}));
  };
  for (const char name : {'a', 'b', 'c', 'd'}) add("10.0.0.1", name);
  add("10.0.0.1", 'u', true);
  add("10.0.0.2", 'x');
  add("10.0.0.2", 'y');
  jobs[0].reset();
  jobs[2].reset();
  scheduler.advance(1s);
  CHECK(worked == "auxbyd");
  CHECK(done == "uxbyd");
}
