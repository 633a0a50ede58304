#pragma once

#include "embedded/api_types.hpp"

namespace rollcall::embedded {

/// The limit for one workload, and for the whole cluster. Each pod takes a few KiB and a loopback address.
constexpr int max_pods = 20'000;

/// The parts of admit() for Pods, and for the kinds that make them.
void admit_pod(const Json& pod);
void admit_job(const Json& job);
void admit_workload(Kind kind, Json& workload);

/// Throws FieldError if the API server would refuse to turn `before` into `after`.
void check_edit(Kind kind, const Json& before, const Json& after);

}  // namespace rollcall::embedded
