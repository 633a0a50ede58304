#pragma once

#include "embedded/api_types.hpp"

namespace rollcall::embedded {

/// Whether the object is a Job whose pods have predictable hostnames: an Indexed Job with a name.
bool is_indexed_job(const Field& object);
/// How many of an Indexed Job's pods run at once, when it is not suspended.
int ranks_at_once(const Field& job_spec);
/// The labels that all of a Job's pods have. Those that hold its UID are left out if it has none yet.
Labels labels_of_job_pods(const Field& job);

}  // namespace rollcall::embedded
