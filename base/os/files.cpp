#include "base/os/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/os/file_descriptor.hpp"

namespace rollcall {
namespace {

namespace conv = boost::locale::conv;

/// Converts text to UTF-8 with `\n` line ends. It converts line by line, because Boost.Locale does not report where an
/// error is.
template <typename Unit>
std::string recode(std::basic_string_view<Unit> rest, const std::string& path, bool keep_invalid = false) {
  std::string text;
  text.reserve(rest.size());
  for (int number = 1; !rest.empty(); ++number) {
    const auto* end = std::ranges::find_if(rest, [](Unit unit) { return unit == '\r' || unit == '\n'; });
    std::string line;
    try {
      line = keep_invalid ? std::string(rest.begin(), end) : conv::utf_to_utf<char>(rest.begin(), end, conv::stop);
      if (line.find('\0') != std::string::npos) throw conv::conversion_error();
    } catch (const conv::conversion_error&) {
      throw InputError({path, number}, "this is not UTF-8 or UTF-16 text; save the file as UTF-8");
    }
    // Concatenated files have byte-order marks at the start of later lines too.
    std::string_view content = line;
    while (content.starts_with("\xef\xbb\xbf")) content.remove_prefix(3);
    text += content;
    if (end == rest.end()) break;
    text += '\n';
    rest = {end + 1, rest.end()};
    if (*end == '\r' && rest.starts_with('\n')) rest.remove_prefix(1);
  }
  return text;
}

/// We detect UTF-16 ourselves. iconv could, but it loads UTF-16 support from a module that the image does not have.
std::string decode(const std::string& bytes, const std::string& path, bool keep_invalid) {
  if (!bytes.starts_with("\xfe\xff") && !bytes.starts_with("\xff\xfe")) return recode<char>(bytes, path, keep_invalid);
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), units.size() * 2);
  if (units.front() != 0xfeff)
    std::ranges::for_each(units, [](char16_t& unit) { boost::endian::endian_reverse_inplace(unit); });
  return recode<char16_t>(units, path);
}

}  // namespace

std::string read_file(const std::string& path, size_t limit) {
  const auto unreadable = [&] { return InputError({path}, "cannot read: " + std::generic_category().message(errno)); };
  const auto too_large = [&] {
    return InputError({path}, fmt::format("larger than the limit of {} MiB", limit >> 20));
  };

  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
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
  std::string temporary = path + ".XXXXXX";
  const FileDescriptor file(::mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) throw_errno("cannot write " + path);
  const auto give_up = [&] {
    const int cause = errno;
    ::unlink(temporary.c_str());
    throw std::system_error(cause, std::generic_category(), "cannot write " + path);
  };
  while (!content.empty()) {
    const ssize_t count = ::write(file.get(), content.data(), content.size());
    if (count < 0 && errno != EINTR) give_up();
    if (count > 0) content.remove_prefix(static_cast<size_t>(count));
  }
  if (::fchmod(file.get(), mode) != 0 || ::fsync(file.get()) != 0 || ::rename(temporary.c_str(), path.c_str()) != 0) {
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
