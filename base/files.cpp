#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include <boost/locale/utf.hpp>
#include <fmt/core.h>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace rollcall {
namespace {

namespace utf = boost::locale::utf;

int count_lines(std::string_view text) {
  return 1 + static_cast<int>(std::count(text.begin(), text.end(), '\n'));
}

/// Validates and recodes to UTF-8, turning CRLF and CR into LF on the way.
template <typename Unit>
std::string recode(std::basic_string_view<Unit> units, const std::string& path, bool keep_invalid = false) {
  std::string text;
  text.reserve(units.size());
  utf::code_point previous = 0;
  for (auto next = units.begin(); next != units.end();) {
    const auto start = next;
    const utf::code_point point = utf::utf_traits<Unit>::decode(next, units.end());
    if (keep_invalid && (point == utf::illegal || point == utf::incomplete)) {
      text.push_back(static_cast<char>(*start));
      next = start + 1;
      previous = point;
      continue;
    }
    if (point == utf::illegal || point == utf::incomplete || point == 0) {
      throw InputError({path, count_lines(text)}, "this is not UTF-8 or UTF-16 text; save the file as UTF-8");
    }
    // Byte-order marks also turn up at the starts of later lines, where files were concatenated.
    const bool is_mark = point == 0xfeff && (text.empty() || text.back() == '\n');
    if (!is_mark && !(point == '\n' && previous == '\r')) {
      utf::utf_traits<char>::encode(point == '\r' ? '\n' : point, std::back_inserter(text));
    }
    previous = point;
  }
  return text;
}

std::u16string utf16_units(std::string_view bytes, bool big_endian) {
  std::u16string units;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const auto high = static_cast<uint8_t>(bytes[big_endian ? i : i + 1]);
    const auto low = static_cast<uint8_t>(bytes[big_endian ? i + 1 : i]);
    units.push_back(static_cast<char16_t>(high << 8 | low));
  }
  return units;
}

std::string decode(const std::string& bytes, const std::string& path, bool keep_invalid) {
  const bool big_endian = bytes.starts_with("\xfe\xff");
  if (big_endian || bytes.starts_with("\xff\xfe")) return recode<char16_t>(utf16_units(bytes, big_endian), path);
  return recode<char>(bytes, path, keep_invalid);
}

}  // namespace

std::string read_file(const std::string& path, size_t limit) {
  const auto unreadable = [&] { return InputError({path}, "cannot read: " + std::generic_category().message(errno)); };
  const auto too_large = [&] {
    return InputError({path}, fmt::format("larger than the limit of {} MiB", limit >> 20));
  };

  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) throw unreadable();
  if (static_cast<size_t>(status.st_size) > limit) throw too_large();

  std::string content;
  content.reserve(static_cast<size_t>(status.st_size));
  std::array<char, 16384> chunk{};
  for (;;) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) throw unreadable();
    if (count > 0) content.append(chunk.data(), static_cast<size_t>(count));
    if (content.size() > limit) throw too_large();  // Pipes and devices have no size to check beforehand.
  }
}

std::string read_text_file(const std::string& path, size_t limit) {
  return decode(read_file(path, limit), path, /*keep_invalid=*/false);
}

std::string read_byte_lines(const std::string& path, size_t limit) {
  return decode(read_file(path, limit), path, /*keep_invalid=*/true);
}

void replace_file(const std::string& path, std::string_view content, mode_t mode) {
  std::string draft = path + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) throw_errno("cannot write " + path);
  const auto give_up = [&] {
    const int cause = errno;
    ::unlink(draft.c_str());
    throw std::system_error(cause, std::generic_category(), "cannot write " + path);
  };
  while (!content.empty()) {
    const ssize_t count = ::write(file.get(), content.data(), content.size());
    if (count < 0 && errno != EINTR) give_up();
    if (count > 0) content.remove_prefix(static_cast<size_t>(count));
  }
  if (::fchmod(file.get(), mode) != 0 || ::fsync(file.get()) != 0 || ::rename(draft.c_str(), path.c_str()) != 0) {
    give_up();
  }
}

std::string path_beside(const std::string& file, const std::string& path) {
  return (std::filesystem::path(file).parent_path() / path).string();
}

FileVersion FileVersion::of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return {};
  // Unlike the modification time, the change time cannot be set back by `cp -p` or an archiver.
  return {status.st_ino, status.st_size, status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
}

}  // namespace rollcall
