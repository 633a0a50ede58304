#include "base/loop/deadline_queue.hpp"

#include <array>
#include <optional>
#include <vector>

#include "base/loop/simulated_scheduler.hpp"
#include "support/catch.hpp"

namespace rollcall {

TEST_CASE("deadlines pass in order and on time, however they were set") {
  SimulatedScheduler clock;
  DeadlineQueue queue(clock);
  const Instant start = clock.now();
  std::vector<Duration> passed;
  const auto note = [&] { passed.push_back(clock.now() - start); };

  std::array<DeadlineQueue::Deadline, 5> deadlines;
  queue.set(deadlines[0], 2s, note);
  queue.set(deadlines[1], 5s, note);
  queue.set(deadlines[2], 1s, note);
  queue.set(deadlines[3], 2s, note);
  queue.set(deadlines[4], 500ms, note);
  deadlines[4].cancel();
  queue.set(deadlines[1], 3s, note);
  {
    DeadlineQueue::Deadline destroyed;
    queue.set(destroyed, 100ms, note);
  }
  clock.advance(10s);
  CHECK(passed == std::vector<Duration>{1s, 2s, 2s, 3s});

  queue.set(deadlines[0], 1s, note);
  clock.advance(10s);
  CHECK(passed.back() == 11s);
}

TEST_CASE("a deadline's task may destroy its queue") {
  SimulatedScheduler clock;
  std::optional<DeadlineQueue> queue(clock);
  std::array<DeadlineQueue::Deadline, 2> deadlines;
  bool has_run_second = false;
  queue->set(deadlines[0], 1s, [&] { queue.reset(); });
  queue->set(deadlines[1], 1s, [&] { has_run_second = true; });
  clock.advance(2s);
  CHECK(!queue);
  CHECK(!has_run_second);
}

}  // namespace rollcall
