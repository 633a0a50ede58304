#include "controllers/assist/progress.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "controllers/assist/policy.hpp"

namespace rollcall::controllers::assist {
namespace {

constexpr std::array<std::string_view, 4> state_names{"rolling", "paused", "stalled", "complete"};

/// Identifies the version of the StatefulSet. Annotations do not change the generation, so pauses are included.
Json spec_fingerprint(const Field& set) {
  const Field annotations = set["metadata"]["annotations"];
  Json fingerprint{set["metadata"]["uid"].text(), set["metadata"]["generation"].integer(),
                   annotations[pause_after_annotation].text()};
  if (annotations[paused_annotation].text() == "true") fingerprint.push_back("paused");
  return fingerprint;
}

}  // namespace

std::optional<Progress> Progress::read(const Field& set, const Field& revision) {
  try {
    const Json stored = Json::parse(revision["metadata"]["annotations"][annotation].text());
    const Field root(stored);
    const auto* state = std::ranges::find(state_names, root["state"].text());
    if (root["for"].json() != spec_fingerprint(set) || state == state_names.end()) return std::nullopt;
    return Progress{static_cast<State>(state - state_names.begin()),
                    root["updated"].count(),
                    root["waitingFor"].string(),
                    root["since"].time().value_or(WallTime()),
                    root["pausedAt"].present() ? std::optional(root["pausedAt"].count()) : std::nullopt,
                    root["budget"].string(),
                    root["leaderLabel"].string()};
  } catch (const std::exception&) {
    return std::nullopt;  // The annotation is absent or damaged, and will be rewritten.
  }
}

std::string Progress::to_annotation(const Field& set) const {
  Json stored{{"for", spec_fingerprint(set)},
              {"state", state_name()},
              {"updated", updated},
              {"waitingFor", waiting_for},
              {"since", format_timestamp(since)}};
  if (paused_at) stored["pausedAt"] = *paused_at;
  if (!budget_note.empty()) stored["budget"] = budget_note;
  if (!label_note.empty()) stored["leaderLabel"] = label_note;
  return stored.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string_view Progress::state_name() const {
  return state_names.at(static_cast<size_t>(state));
}

}  // namespace rollcall::controllers::assist
