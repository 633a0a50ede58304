#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/os/files.hpp"

namespace rollcall::embedded {

using FileVersions = std::map<std::string, FileVersion>;

/// Returns each path that is a file, and the .yaml, .yml and .json files at any depth in each folder. Hidden entries
/// are skipped, such as editors' drafts, `.git`, and the `..data` behind a mounted ConfigMap's links. Throws InputError
/// if a path does not exist or cannot be listed.
FileVersions find_manifest_files(const std::vector<std::string>& paths);

}  // namespace rollcall::embedded
