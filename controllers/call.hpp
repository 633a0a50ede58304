#pragma once

#include "base/loop/scheduler.hpp"
#include "controllers/api_types.hpp"

namespace re2 {
class RE2;
}

namespace rollcall::controllers {

/// A probe's or hook's URL, and a pattern that the response must match. The host is left out, because it is each pod's
/// own address.
struct PodUrl {
  /// Parses text such as `http://:2381/metrics REGEX`. Throws InputError.
  static PodUrl parse(std::string_view text);

  /// Whether a line of `body` matches, or there is no pattern.
  bool accepts(std::string_view body) const;

  /// As written in the annotation.
  std::string text;
  bool is_secure = false;
  uint16_t port = 0;
  std::string target = {};
  std::shared_ptr<const re2::RE2> pattern = {};
};

/// An HTTP request to a pod.
struct Call {
  /// The probes are GETs, and the hook is a POST.
  enum class Purpose { leader_probe, settled_probe, before_evict };

  Purpose purpose;
  PodUrl url;
  Key pod;
  Address address;
  /// If not empty, the call must not be made, for this reason.
  std::string fault = {};
  /// The pod did not answer the previous call, so this one is likely to be slow too.
  bool was_unanswered = false;
};

/// The annotation's name, without its prefix.
std::string_view name_of(Call::Purpose purpose);

struct CallOutcome {
  /// `no` means that the pod answered and failed the check. `unknown` means that it did not answer.
  enum class Verdict { yes, no, unknown };

  Verdict verdict;
  /// Shown in Events, so it never includes any of the response's body.
  std::string detail = {};

  friend bool operator==(const CallOutcome&, const CallOutcome&) = default;
};

/// Makes a call, and reports from the event loop. Dropping the handle abandons it.
using Caller = std::function<Handle(const Call&, std::function<void(CallOutcome)>)>;

}  // namespace rollcall::controllers
