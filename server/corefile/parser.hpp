#pragma once

#include "base/os/environment.hpp"
#include "server/corefile/directive.hpp"

namespace rollcall::corefile {

/// A Corefile lives in a ConfigMap, which holds 1 MiB.
constexpr size_t max_corefile_size = 8 << 20;

/// A Corefile with its imports and snippets spliced in.
struct Corefile {
  std::vector<ServerBlock> blocks;
  std::vector<std::string> warnings = {};
  /// The text of every file that went into it, for telling whether anything has changed.
  std::string fingerprint = {};
};

/// These throw InputError, naming the file and the line.
Corefile parse_corefile(const std::string& text, const std::string& path, const Environment& environment);
Corefile read_corefile(const std::string& path, const Environment& environment);

}  // namespace rollcall::corefile
