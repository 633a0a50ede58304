#include "embedded/manifests/manifest_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::embedded {
namespace {

namespace fs = std::filesystem;

class Walk {
 public:
  void visit(const fs::path& path, bool named_by_user) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) {
      if (named_by_user) throw InputError({path}, "cannot read: " + std::generic_category().message(errno));
      return;  // A dangling link, or a file that has just gone.
    }
    const std::string extension = to_lower(path.extension().string());
    const bool is_manifest =
        S_ISREG(status.st_mode) && (extension == ".yaml" || extension == ".yml" || extension == ".json");
    if (!named_by_user && !is_manifest && !S_ISDIR(status.st_mode)) return;
    if (!seen_.emplace(status.st_dev, status.st_ino).second) return;

    if (S_ISDIR(status.st_mode)) {
      for (const fs::path& entry : entries_of(path)) visit(entry, false);
    } else {
      // A pipe, as in `<(helm template ...)`, can be read only once, so it never counts as changed.
      files[path] = S_ISREG(status.st_mode) ? FileVersion::of(path) : FileVersion();
    }
  }

  FileVersions files;

 private:
  static std::set<fs::path> entries_of(const fs::path& folder) {
    std::set<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator();
         next.increment(error)) {
      if (!next->path().filename().string().starts_with('.')) entries.insert(next->path());
    }
    if (error) throw InputError({folder}, "cannot list: " + error.message());
    return entries;
  }

  /// Links can reach a file twice, or make a loop.
  std::set<std::pair<dev_t, ino_t>> seen_;
};

}  // namespace

FileVersions find_manifest_files(const std::vector<std::string>& paths) {
  Walk walk;
  for (const std::string& path : paths) {
    if (path == "-") {
      walk.files[path] = {};
    } else {
      walk.visit(path, true);
    }
  }
  return std::move(walk.files);
}

}  // namespace rollcall::embedded
