#pragma once

#include "cli/peers/format.hpp"
#include "cli/peers/peers.hpp"

namespace rollcall::peers {

/// The options of `rollcall peers`, parsed and validated. That reads no file and sends no query, so `check` can use it
/// too.
struct Request {
  /// Throws InputError.
  explicit Request(const commands::PeersOptions& options);

  Target target;
  Format format;
  Duration timeout;
  Duration interval;
  std::vector<std::string> on_start;
  std::vector<std::string> on_change;
};

}  // namespace rollcall::peers
