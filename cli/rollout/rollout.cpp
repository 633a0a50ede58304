#include "cli/rollout/rollout.hpp"

#include <thread>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/rollout/rollout_status.hpp"
#include "controllers/assist/policy.hpp"

namespace rollcall::commands {
namespace {

using controllers::assist::Policy;
using watch::Field;
using watch::Json;
using watch::Kind;

constexpr Duration polling_interval = 500ms;

Json get_assisted_set(ObjectAccess& access, const std::string& name) {
  Json set = access.get(Kind::stateful_set, name, {});
  const Policy policy{Field(set)};
  if (!policy.rolls && policy.problems.empty())
    throw InputError(name + R"( is not rolled by assist; it needs OnDelete, and rollcall.dev/rollout: "true")");
  return set;
}

RolloutStatus read_status(ObjectAccess& access, const std::string& name) {
  // Until a saved edit is loaded, the objects would show the previous rollout as complete.
  if (std::string cause = access.manifests_wait_for(); !cause.empty()) return {.waiting_for = std::move(cause)};
  try {
    const Json set = get_assisted_set(access, name);
    if (const Policy policy{Field(set)}; !policy.problems.empty())
      throw std::runtime_error(fmt::format("{} cannot roll: {}", name, policy.problems.front().what()));
    return RolloutStatus::read(access, Field(set));
  } catch (const TransientFailure& failure) {
    return {.waiting_for = fmt::format("the API server ({})", failure.what())};
  }
}

int follow(ObjectAccess& access, const std::string& name, const RolloutOptions& options) {
  using enum controllers::assist::Progress::State;
  const auto timeout = options.timeout.empty() ? 30min : parse_duration(options.timeout);
  if (!timeout) throw InputError("--timeout: " + quote(options.timeout) + " is not a duration such as 10m");
  const Instant deadline = std::chrono::steady_clock::now() + *timeout;
  for (std::string shown;; std::this_thread::sleep_for(polling_interval)) {
    const RolloutStatus status = read_status(access, name);
    const std::string line = printable(status.to_line());
    const bool is_done = status.state == complete || (options.until_paused && status.state == paused);
    if (is_done || status.state == stalled || std::chrono::steady_clock::now() >= deadline) {
      fmt::print("{}\n", options.json ? status.to_json().dump(2, ' ', false, Json::error_handler_t::replace) : line);
      if (!status.label_note.empty()) fmt::print(stderr, "note: {}\n", printable(status.label_note));
      if (!is_done && status.state != stalled)
        fmt::print(stderr, "rollcall: gave up waiting after {}\n", format_duration(*timeout));
      return is_done ? exit_done : exit_failed;
    }
    if (line != shown) fmt::print(stderr, "{}\n", line);
    shown = line;
  }
}

/// This leaves `pause-after` alone, because that annotation belongs to the StatefulSet's manifest.
int set_paused(ObjectAccess& access, const std::string& name, bool pauses) {
  const Json set = get_assisted_set(access, name);
  const Policy policy{Field(set)};
  Json changes;
  changes["metadata"]["annotations"][std::string(controllers::assist::paused_annotation)] =
      pauses ? Json("true") : Json();
  access.get(Kind::stateful_set, name, changes);
  if (pauses || !policy.pause_after) {
    fmt::print("{} {}\n", name, pauses ? "paused" : "resumed");
    return exit_done;
  }
  const bool goes_on = policy.is_paused && *policy.pause_after > 0;
  fmt::print(goes_on ? stdout : stderr, "{} {} its own pause-after: \"{}\"; raise or remove that to go further\n", name,
             goes_on ? "resumed, as far as" : "still stops at", *policy.pause_after);
  return goes_on ? exit_done : exit_failed;
}

}  // namespace

int rollout(const RolloutOptions& options, const Environment& environment) {
  const auto parts = split(options.set, "/");
  const bool has_kind = parts.size() == 2 && (parts[0] == "sts" || to_lower(parts[0]).starts_with("statefulset"));
  if (parts.size() != 1 && !has_kind) throw InputError(quote(options.set) + " is not NAME or statefulset/NAME");
  const bool writes = options.action != "status";
  if (writes && (options.until_paused || options.json || !options.timeout.empty()))
    throw InputError("--timeout, --until-paused and --json are only for status");
  const std::string name(parts.back());
  ObjectAccess access(options, writes, environment);
  return writes ? set_paused(access, name, options.action == "pause") : follow(access, name, options);
}

}  // namespace rollcall::commands
