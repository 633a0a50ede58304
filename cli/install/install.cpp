#include "cli/install/install.hpp"

#include <sys/auxv.h>

#include <filesystem>

#include <fmt/format.h>

#include "base/os/files.hpp"
#include "cli/common/exit_code.hpp"

namespace rollcall::commands {

int install(const InstallOptions& options, const Environment& /*environment*/) {
  if (::getauxval(AT_BASE) != 0) {
    throw std::runtime_error(
        "this build needs shared libraries, so a copy would not run elsewhere; build with -DROLLCALL_STATIC=ON");
  }
  // Without /proc, use the path that was given to execve().
  std::string self = "/proc/self/exe";
  if (FileVersion::of(self) == FileVersion())
    self = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)

  std::error_code ignored;  // If this fails, writing the file gives a better error message.
  std::filesystem::create_directories(options.folder, ignored);
  const std::string target = std::filesystem::path(options.folder) / "rollcall";
  replace_file(target, read_file(self), 0755);
  fmt::print("{}\n", target);
  return exit_done;
}

}  // namespace rollcall::commands
