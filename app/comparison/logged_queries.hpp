#pragma once

#include "app/comparison/cluster_names.hpp"

namespace rollcall::comparison {

/// The distinct questions in the output of the `log` directive, in its common or combined format. Other lines are
/// skipped, and so is whatever a log collector has put around a line.
std::set<Query> read_logged_queries(std::string_view log);

}  // namespace rollcall::comparison
