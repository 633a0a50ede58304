#include <nss.h>
#include <sys/auxv.h>

#include "app/commands/commands.hpp"

int main(int argc, char** argv) {
  // A self-contained program must not load the name-service modules of whatever container it finds itself in.
  if (::getauxval(AT_BASE) == 0) __nss_configure_lookup("hosts", "files dns");
  return rollcall::commands::run({argv + 1, argv + argc}, rollcall::Environment::of_this_process());
}
