#pragma once

#include <string>
#include <vector>

#include "base/os/environment.hpp"

namespace rollcall::commands {

struct QueryOptions {
  std::string client;
  std::vector<std::string> names;
};

/// `rollcall query`, which `explain --live` runs in a DNS pod. It has the local server answer each name as it would
/// for the client, and stops at the first that has records. It prints
/// `{"steps": [{"name", "found", "answer": [LINE], "hiddenService"}]}`, and returns the exit code.
int query(const QueryOptions& options, const Environment& environment);

}  // namespace rollcall::commands
