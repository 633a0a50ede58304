#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/limits/fair_queue.hpp"
#include "server/monitoring/http.hpp"
#include "server/monitoring/web_config.hpp"

namespace rollcall::monitoring {

/// Holds one address's requests to the rate limit and the passwords of a web configuration.
class WebGuard {
 public:
  /// Passwords are hashed on `hashing`, which may block.
  WebGuard(Scheduler& loop, Scheduler& hashing) : loop_(loop), hashing_(hashing), checks_(loop) {}

  /// Is given the page that refuses the request, if it is refused.
  using Verdict = std::function<void(std::optional<Page> refusal)>;
  /// Calls `decided` at once, or later if the handle still lives.
  [[nodiscard]] Handle judge(const WebConfig& config, const Address& client, const PageRequest& request,
                             const Verdict& decided);

 private:
  bool is_within_rate(const WebConfig& config);

  Scheduler& loop_;
  Scheduler& hashing_;
  FairQueue checks_;
  /// Of each user's last right password, so that a scrape does not cost a hash.
  std::map<std::string, std::string> digests_;
  /// How much of the burst was used up at `counted_at_`.
  double used_ = 0;
  Instant counted_at_;
};

}  // namespace rollcall::monitoring
