#pragma once

#include "cli/fleet/survey_options.hpp"

namespace rollcall::commands {

struct StatusOptions {
  bool watch = false;
  bool json = false;
  /// `live` or `ready`, to act as a probe. Empty otherwise.
  std::string check = {};
  fleet::SurveyOptions fleet;
};

/// `rollcall status`: shows how a running server is doing, and its embedded cluster if it has one. Returns the exit
/// code.
int status(const StatusOptions& options, const Environment& environment);

}  // namespace rollcall::commands
