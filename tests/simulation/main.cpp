#include <chrono>
#include <map>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "base/random.hpp"
#include "simulation/history.hpp"

namespace rollcall::simulation {
namespace {

/// Prints one history's whole timeline.
bool replay(uint64_t seed) {
  const HistoryResult result = run_history(seed);
  for (const std::string& line : result.timeline) fmt::print("{}\n", line);
  return result.violations.empty();
}

/// Runs one seed after another, and prints the first violation of each kind.
bool explore(uint64_t first_seed, Duration length) {
  constexpr uint64_t replay_check_interval = 50;
  const Instant end = std::chrono::steady_clock::now() + length;
  std::map<std::string, uint64_t> counts;
  uint64_t seed = first_seed;
  uint64_t queries = 0;
  do {
    HistoryResult result = run_history(seed);
    queries += result.queries;
    if (seed % replay_check_interval == 0 && run_history(seed).digest != result.digest)
      result.violations["the history did not replay exactly"];
    for (const auto& [kind, timeline] : result.violations) {
      if (++counts[kind] == 1)
        fmt::print("Seed {}: {}. Replay it with tools/simulate --seed {}\n{}\n", seed, kind, seed, timeline);
    }
    std::fflush(stdout);
    ++seed;
  } while (std::chrono::steady_clock::now() < end);

  for (const auto& [kind, count] : counts) fmt::print("In {} histories, {}.\n", count, kind);
  fmt::print("{} histories from seed {}, with {} queries: {} kinds of violation\n", seed - first_seed, first_seed,
             queries, counts.size());
  return counts.empty();
}

}  // namespace
}  // namespace rollcall::simulation

int main(int argc, char** argv) {
  using namespace rollcall;
  CLI::App app("Simulates a fleet of replicas and node caches under random faults.");
  std::string length = "1m";
  uint64_t first_seed = unpredictable_number() >> 16;
  std::optional<uint64_t> seed;
  app.add_option("duration", length, "How long to try seeds, such as 90s or 1h")->check([](const std::string& text) {
    return parse_duration(text) ? "" : "not a duration such as 90s or 1h";
  });
  app.add_option("--from", first_seed, "The first seed. The default is random.");
  app.add_option("--seed", seed, "Replay this seed alone, and print its whole timeline");
  CLI11_PARSE(app, argc, argv);
  return (seed ? simulation::replay(*seed) : simulation::explore(first_seed, *parse_duration(length))) ? 0 : 1;
}
