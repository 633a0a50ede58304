#pragma once

#include "cli/fleet/survey_options.hpp"

namespace rollcall::commands {

struct TopOptions {
  bool json = false;
  /// If not 0, print the raw sample, with about this many queries for each kind of result.
  size_t sample = 0;
  fleet::SurveyOptions fleet;
};

/// `rollcall top`: shows the busiest clients and names of a running server, or of all in a cluster. Returns the exit
/// code.
int top(const TopOptions& options, const Environment& environment);

}  // namespace rollcall::commands
