#pragma once

#include "base/http/client.hpp"

namespace rollcall::watch::kube {

/// Limits on requests to the API server, where 0 means no limit. A watch counts towards the rate, but not as in flight.
struct RequestLimits {
  double per_second = 0;
  size_t burst = 10;
  size_t in_flight = 0;

  friend bool operator==(const RequestLimits&, const RequestLimits&) = default;
};

/// Wraps a client so that it delays requests, in order, to stay within `limits`.
std::unique_ptr<HttpClient> limit_requests(std::unique_ptr<HttpClient> client, RequestLimits limits,
                                           Scheduler& scheduler);

}  // namespace rollcall::watch::kube
