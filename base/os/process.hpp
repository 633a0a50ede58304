#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/environment.hpp"
#include "base/time.hpp"

namespace rollcall {

/// A program to run directly, with no shell in between.
struct Command {
  std::vector<std::string> arguments;
  Environment environment;
  std::string input = {};
  /// Whether to return its standard output. If not, it shares ours.
  bool capture_output = true;
  std::optional<Duration> timeout = {};
};

struct CommandResult {
  /// As a shell reports it: 128 plus the signal's number, if one ended the program.
  int exit_code = 0;
  std::string output;
};

/// Waits for the program. Throws if it cannot be started, and kills it and throws if it outlasts its timeout.
CommandResult run_command(const Command& command);

/// For a process with one thread. Waits for the program without a timeout, and returns its exit code. SIGTERM and
/// SIGINT are passed on to it, and take effect here once it has ended.
int run_in_foreground(const Command& command);

/// Collects children that have ended. PID 1 inherits whatever a command leaves running.
void reap_orphans();

/// Undoes what this process may have inherited, or lacks as PID 1, so that it can be stopped and can wait for children.
void restore_default_signals();

}  // namespace rollcall
