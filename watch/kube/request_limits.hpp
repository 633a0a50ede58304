#pragma once

#include "base/http/client.hpp"

namespace rollcall::watch::kube {

/// A watch counts for the rate, but not as in flight. For each, 0 is no limit.
struct RequestLimits {
  double per_second = 0;
  size_t burst = 10;
  size_t in_flight = 0;

  friend bool operator==(const RequestLimits&, const RequestLimits&) = default;
};

/// Holds requests back, in order, to keep to `limits`.
std::unique_ptr<HttpClient> limit_requests(std::unique_ptr<HttpClient> client, RequestLimits limits,
                                           Scheduler& scheduler);

}  // namespace rollcall::watch::kube
