#pragma once

#include <deque>
#include <string>

#include "base/log/log.hpp"
#include "base/loop/simulated_scheduler.hpp"
#include "base/random.hpp"
#include "simulation/cluster.hpp"

namespace rollcall::simulation {

/// What all parts of one history share.
struct World {
  explicit World(uint64_t seed) : random(seed) {}

  /// True about once in `odds` calls.
  bool one_in(size_t odds) { return random.below(odds) == 0; }
  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[random.below(values.size())];
  }

  /// Runs `task` after `delay`, whatever happens to any process.
  void later(Duration delay, Scheduler::Task task) {
    const auto timer = std::make_shared<Handle>();
    *timer = clock.after(delay, [timer, task = std::move(task)] { task(); });
  }

  double seconds_at(Instant time) const { return to_seconds(time - start); }
  template <typename... Args>
  void note(fmt::format_string<Args...> format, Args&&... args) {
    timeline.push_back(
        fmt::format("{:9.3f}  {}", seconds_at(clock.now()), fmt::format(format, std::forward<Args>(args)...)));
  }
  /// A log whose lines go into the timeline.
  Log log_of(const std::string& process) {
    return Log([this, process](Log::Level, std::string_view line) { note("{} logs: {}", process, line); });
  }

  SimulatedScheduler clock;
  const Instant start = clock.now();
  Random random;
  /// Every state that the API server has held, oldest first.
  std::deque<ClusterState> states;
  /// The TTL of all records, in seconds.
  uint32_t ttl = 30;
  std::vector<std::string> timeline;
};

}  // namespace rollcall::simulation
