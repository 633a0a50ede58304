#include "tools/cli/commands.hpp"

int main(int argc, char** argv) {
  return rollcall::cli::run({argv + 1, argv + argc}, rollcall::Environment::of_this_process());
}
