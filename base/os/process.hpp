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
  /// Whether to return the program's standard output. If not, the program writes to ours.
  bool capture_output = true;
  std::optional<Duration> timeout = {};
};

struct CommandResult {
  /// If a signal ended the program, this is 128 plus the signal's number, as in a shell.
  int exit_code = 0;
  std::string output;
};

/// Runs the program and waits for it. Throws if it cannot be started. If it exceeds its timeout, kills it and throws.
CommandResult run_command(const Command& command);

/// Runs the program without a timeout, and returns its exit code. SIGTERM and SIGINT are forwarded to it, and are
/// raised in this process once it has ended. Only a single-threaded process may call this.
int run_in_foreground(const Command& command);

/// Reaps children that have ended. This matters as PID 1, which inherits whatever a command leaves running.
void reap_orphans();

/// Resets inherited signal settings, and installs the handlers that PID 1 lacks, so that this process can be stopped
/// and can wait for its children.
void restore_default_signals();

}  // namespace rollcall
