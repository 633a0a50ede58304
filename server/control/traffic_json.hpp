#pragma once

#include <vector>

#include "dns/pipeline/traffic_sample.hpp"
#include "watch/objects/objects.hpp"

namespace rollcall::control {

/// The names of the values of TrafficSample::Result, in order.
constexpr std::array<std::string_view, dns::TrafficSample::result_count> result_names{"answered", "missing", "slow",
                                                                                      "failing"};
/// The default number of entries for each result. It is more than four workers can hold.
constexpr size_t default_sample_limit = 4096;

/// Reduces the sample to about `limit` entries for each result, separately for direct and relayed queries. A flood
/// keeps more. The weights of the remaining entries are raised, so totals stay exact.
std::vector<dns::TrafficSample::Entry> thin_sample(std::vector<dns::TrafficSample::Entry> entries, size_t limit,
                                                   Random& random);

/// Returns `[{"result", "relayed", "weight", "queries": [[CLIENT, NAME]]}]`.
watch::Json sample_to_json(const std::vector<dns::TrafficSample::Entry>& entries);

}  // namespace rollcall::control
