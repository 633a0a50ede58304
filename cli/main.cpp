#include <nss.h>
#include <sys/auxv.h>

#include <csignal>

#include "base/os/process.hpp"
#include "cli/commands.hpp"

int main(int argc, char** argv) {
  // A statically linked program must not load the NSS modules of whichever container it runs in.
  if (::getauxval(AT_BASE) == 0) __nss_configure_lookup("hosts", "files dns");
  rollcall::restore_default_signals();
  // A write past `ulimit -f` should fail as any other does, and not end the process.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  return rollcall::commands::run({argv + 1, argv + argc}, rollcall::Environment::of_this_process());
}
