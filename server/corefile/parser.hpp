#pragma once

#include "base/os/environment.hpp"
#include "server/corefile/directive.hpp"

namespace rollcall::corefile {

/// This is generous, since a Corefile normally comes from a ConfigMap, which holds at most 1 MiB.
constexpr size_t max_corefile_size = 8 << 20;

/// A parsed Corefile, with its imports and snippets expanded.
struct Corefile {
  std::vector<ServerBlock> blocks;
  std::vector<std::string> warnings = {};
  /// The text of the Corefile and of every file that it imports, for detecting changes.
  std::string fingerprint = {};
};

/// These throw InputError, naming the file and the line.
Corefile parse_corefile(const std::string& text, const std::string& path, const Environment& environment);
Corefile read_corefile(const std::string& path, const Environment& environment);

}  // namespace rollcall::corefile
