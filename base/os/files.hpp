#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace rollcall {

/// This is enough for a dump of the largest supported cluster's Services and EndpointSlices.
constexpr size_t max_file_size = size_t{256} << 20;

/// Returns the file's bytes. Throws an InputError that names the file.
std::string read_file(const std::string& path, size_t limit = max_file_size);
/// Returns a text file as UTF-8, with `\n` line ends and no byte-order mark. The file may be in UTF-8 or UTF-16.
std::string read_text_file(const std::string& path, size_t limit = max_file_size);

/// Like read_text_file(), but keeps bytes that are not valid UTF-8. It is for byte-oriented formats such as zone files.
std::string read_byte_lines(const std::string& path, size_t limit = max_file_size);

/// Replaces a file atomically: readers see either the old or the new content, even after a crash.
void replace_file(const std::string& path, std::string_view content, mode_t mode);

/// Resolves `path` relative to the directory that contains `file`.
std::string path_beside(const std::string& file, const std::string& path);

/// Identifies a version of a file. It changes whenever the file is written, replaced or removed, and is all zeros for a
/// missing file.
struct FileVersion {
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t changed = 0;

  static FileVersion of(const std::string& path);
  friend bool operator==(const FileVersion&, const FileVersion&) = default;
};

}  // namespace rollcall
