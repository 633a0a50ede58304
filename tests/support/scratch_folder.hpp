#pragma once

#include <cstdlib>
#include <filesystem>

#include "base/os/files.hpp"

namespace rollcall::test {

class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "rollcall-XXXXXX") { ::mkdtemp(path_.data()); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view content) const {
    std::string file = path_ + "/" + name;
    replace_file(file, content, 0600);
    return file;
  }

 private:
  std::string path_;
};

}  // namespace rollcall::test
