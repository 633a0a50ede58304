#include "cli/probe_server/command_probe.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"

namespace rollcall::commands {
namespace {

constexpr Duration min_time_between_runs = 1s;
/// Assist waits 3 s for a probe, so this leaves time for the 504 to reach it.
constexpr Duration probe_command_timeout = 2s;
/// A waiting caller stays in memory even if it disconnects. The listener keeps far fewer connections than this, so
/// the oldest callers beyond this many have already gone.
constexpr size_t max_waiting_callers = 1024;

}  // namespace

CommandProbe::CommandProbe(Scheduler& loop, Log log, std::string name, ProbeDefinition definition,
                           const Environment& environment)
    : loop_(loop),
      log_(std::move(log)),
      name_(std::move(name)),
      command_{.arguments = std::move(definition.arguments),
               .environment = environment,
               .timeout = probe_command_timeout,
               .end_descendants = true},
      pattern_(std::move(definition.pattern)) {
  runner_.start("probe");
}

CommandProbe::~CommandProbe() {
  runner_.stop();
}

void CommandProbe::answer(monitoring::SendPage send) {
  if (!is_running_ && latest_ && loop_.now() - started_ < min_time_between_runs) return send(latest_->page);
  if (waiting_.size() == max_waiting_callers) waiting_.erase(waiting_.begin());
  waiting_.push_back(std::move(send));
  if (std::exchange(is_running_, true)) return;
  started_ = loop_.now();
  runner_.post([this] { loop_.post([this, outcome = run()] { finish(outcome); }); });
}

CommandProbe::Outcome CommandProbe::run() const {
  const monitoring::Page failed{503, "failed\n"};
  try {
    const CommandResult result = run_command(command_);
    if (result.exit_code != 0) return {failed, fmt::format("the command exited with {}", result.exit_code)};
    const auto matches = [this](std::string_view line) {
      return RE2::PartialMatch({line.data(), line.size()}, *pattern_);
    };
    if (pattern_ && std::ranges::none_of(split(result.output, "\r\n"), matches))
      return {failed, "no line of the output matches"};
    return {{200, "passed\n"}};
  } catch (const CommandTimeout& error) {
    return {{504, "timed out\n"}, error.what()};
  } catch (const std::exception& error) {
    return {failed, error.what()};
  }
}

void CommandProbe::finish(const Outcome& outcome) {
  if (!latest_ || latest_->cause != outcome.cause)
    log_.info("probe {} {}", name_, outcome.cause.empty() ? "passes" : "fails: " + outcome.cause);
  latest_ = outcome;
  is_running_ = false;
  for (const monitoring::SendPage& send : std::exchange(waiting_, {})) send(outcome.page);
}

}  // namespace rollcall::commands
