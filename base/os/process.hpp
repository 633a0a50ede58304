#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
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
  /// Whether run_command() also kills whatever the program started, once the program has ended or timed out.
  bool end_descendants = false;
};

class CommandTimeout : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CommandResult {
  /// If a signal ended the program, this is 128 plus the signal's number, as in a shell.
  int exit_code = 0;
  std::string output;
};

/// Splits at spaces, except inside quotes. Nothing else that a shell would do is done. Throws InputError.
std::vector<std::string> split_command(std::string_view command);

/// Runs the program and waits for it. Throws if it cannot be started. If it exceeds its timeout, kills it and throws
/// CommandTimeout.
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
