#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/limits/fair_queue.hpp"
#include "server/monitoring/http.hpp"
#include "server/monitoring/web_config.hpp"

namespace rollcall::monitoring {

/// Enforces a web configuration's rate limit and passwords on one listening address.
class WebGuard {
 public:
  /// Passwords are hashed on `hashing`, which may block.
  WebGuard(Scheduler& loop, Scheduler& hashing) : loop_(loop), hashing_(hashing), checks_(loop) {}

  /// Receives the error page if the request is refused, and nothing if it is allowed.
  using Verdict = std::function<void(std::optional<Page> refusal)>;
  /// Calls `decided` either at once, or later unless the handle has been dropped.
  [[nodiscard]] Handle judge(const WebConfig& config, const Address& client, const PageRequest& request,
                             const Verdict& decided);

 private:
  bool is_within_rate(const WebConfig& config);

  Scheduler& loop_;
  Scheduler& hashing_;
  FairQueue checks_;
  /// The digest of each user's last correct password, so that a scrape does not need a bcrypt hash.
  std::map<std::string, std::string> digests_;
  /// How much of the burst was used up at `counted_at_`.
  double used_ = 0;
  Instant counted_at_;
};

}  // namespace rollcall::monitoring
