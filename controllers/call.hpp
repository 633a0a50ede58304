#pragma once

#include "base/loop/scheduler.hpp"
#include "controllers/api_types.hpp"

namespace re2 {
class RE2;
}

namespace rollcall::controllers {

/// A URL without a host, which is each pod's own address, and what its response must hold.
struct PodUrl {
  /// From `http://:2381/metrics REGEX`. Throws InputError.
  static PodUrl parse(std::string_view text);

  /// Whether a line of `body` matches, or there is no pattern.
  bool accepts(std::string_view body) const;

  /// As it was written.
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
  std::string ns;
  Address address;
  /// Why it must not be sent, if that is so.
  std::string fault = {};
};

/// The annotation's name, without its prefix.
std::string_view name_of(Call::Purpose purpose);

struct CallOutcome {
  /// `no` is the pod's own word. With `unknown` it gave none.
  enum class Verdict { yes, no, unknown };

  Verdict verdict;
  /// Never any part of the body.
  std::string detail = {};

  friend bool operator==(const CallOutcome&, const CallOutcome&) = default;
};

/// Makes a call, and reports from the event loop. Dropping the handle abandons it.
using Caller = std::function<Handle(const Call&, std::function<void(CallOutcome)>)>;

}  // namespace rollcall::controllers
