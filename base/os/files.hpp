#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace rollcall {

/// Room for a dump of the largest supported cluster's Services and EndpointSlices.
constexpr size_t max_file_size = size_t{256} << 20;

/// The file's bytes. Throws InputError, naming the file.
std::string read_file(const std::string& path, size_t limit = max_file_size);
/// A file that a person wrote, as UTF-8 with `\n` line ends and no byte-order mark.
std::string read_text_file(const std::string& path, size_t limit = max_file_size);

/// The same, for formats that are defined on bytes, such as zone files. Bytes that are not UTF-8 stay as they are.
std::string read_byte_lines(const std::string& path, size_t limit = max_file_size);

/// Readers see the old content or the new, even after a crash.
void replace_file(const std::string& path, std::string_view content, mode_t mode);

/// `path` as seen from the folder that holds `file`.
std::string path_beside(const std::string& file, const std::string& path);

/// Differs whenever what `path` leads to was written, replaced or removed.
struct FileVersion {
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t changed = 0;

  static FileVersion of(const std::string& path);
  friend bool operator==(const FileVersion&, const FileVersion&) = default;
};

}  // namespace rollcall
