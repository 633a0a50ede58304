#include "base/os/process.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/text.hpp"

namespace rollcall {
namespace {

/// In-memory files are used instead of pipes, so that neither process can block on the other.
FileDescriptor memory_file(std::string_view content) {
  FileDescriptor file(::memfd_create("rollcall", MFD_CLOEXEC));
  if (!file || ::pwrite(file.get(), content.data(), content.size(), 0) != static_cast<ssize_t>(content.size())) {
    throw_errno("cannot make a temporary file");
  }
  return file;
}

std::string content_of(const FileDescriptor& file) {
  constexpr off_t most = 16 << 20;
  std::string content(static_cast<size_t>(std::clamp<off_t>(::lseek(file.get(), 0, SEEK_END), 0, most)), '\0');
  if (::pread(file.get(), content.data(), content.size(), 0) < 0) throw_errno("cannot read a command's output");
  return content;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : numbers) ::sigaddset(&signals, number);
  return signals;
}

/// Blocks signals on this thread until it is destroyed.
class BlockedSignals {
 public:
  explicit BlockedSignals(const sigset_t& signals) { ::pthread_sigmask(SIG_BLOCK, &signals, &before_); }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

void exit_as_if_killed(int number) {
  ::_exit(128 + number);
}

/// Returns the child's exit code if it has ended.
std::optional<int> collect(pid_t child, int options) {
  int status = 0;
  const pid_t ended = ::waitpid(child, &status, options);
  if (ended < 0 && errno != EINTR) throw_errno("cannot wait for a command");
  if (ended != child) return std::nullopt;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/// Kills a process group. PID 1 inherits the members whose parents have ended, so it must reap them too.
void end_process_group(pid_t group) {
  ::kill(-group, SIGKILL);
  while (::waitpid(-group, nullptr, 0) > 0) {
  }
}

pid_t spawn(const Command& command, const FileDescriptor& input, const FileDescriptor& output) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> variables;
  for (const auto& [name, value] : command.environment.variables()) variables.push_back(join({name, value}, "="));

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  if (command.capture_output) ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  // Without this, the child would inherit the signals that we block or ignore.
  const sigset_t none = set_of({});
  const sigset_t ignored = set_of({SIGPIPE, SIGXFSZ});
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setsigdefault(&attributes, &ignored);
  constexpr short usual_flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
  constexpr short flags_for_own_group = usual_flags | POSIX_SPAWN_SETPGROUP;
  ::posix_spawnattr_setflags(&attributes, command.end_descendants ? flags_for_own_group : usual_flags);
  pid_t child = 0;
  const int failure = ::posix_spawnp(&child, arguments.at(0).c_str(), &actions, &attributes,
                                     pointers_to(arguments).data(), pointers_to(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::system_error(failure, std::generic_category(), "cannot run " + quote(arguments[0]));
  return child;
}

}  // namespace

std::vector<std::string> split_command(std::string_view command) {
  std::vector<std::string> words;
  char open_quote = 0;
  bool in_word = false;
  for (const char c : command) {
    const bool ends_word = open_quote == 0 && (c == ' ' || c == '\t');
    if (!ends_word && !in_word) words.emplace_back();
    in_word = !ends_word;
    if (open_quote == 0 ? c == '\'' || c == '"' : c == open_quote) {
      open_quote = open_quote == 0 ? c : '\0';
    } else if (in_word) {
      words.back() += c;
    }
  }
  if (open_quote != 0) throw InputError("a quote is never closed in " + quote(command));
  return words;
}

CommandResult run_command(const Command& command) {
  const FileDescriptor input = memory_file(command.input);
  const FileDescriptor output = memory_file("");
  const pid_t child = spawn(command, input, output);

  constexpr Duration pause = 5ms;
  for (Duration waited{};; waited += pause) {
    if (const auto code = collect(child, command.timeout ? WNOHANG : 0)) {
      if (command.end_descendants) end_process_group(child);
      return {*code, content_of(output)};
    }
    if (command.timeout && waited >= *command.timeout) {
      ::kill(child, SIGKILL);
      collect(child, 0);
      if (command.end_descendants) end_process_group(child);
      throw CommandTimeout(quote(command.arguments[0]) + " did not finish within " + format_duration(waited));
    }
    std::this_thread::sleep_for(pause);
  }
}

int run_in_foreground(const Command& command) {
  const sigset_t awaited = set_of({SIGCHLD, SIGTERM, SIGINT});
  const BlockedSignals blocked(awaited);
  const pid_t child = spawn(command, memory_file(command.input), memory_file(""));
  for (;;) {
    const int number = ::sigwaitinfo(&awaited, nullptr);
    if (number == SIGTERM || number == SIGINT) {
      ::kill(child, number);
      std::optional<int> code;
      while (!code) code = collect(child, 0);
      static_cast<void>(std::raise(number));
      return *code;
    }
    for (siginfo_t ended{}; ::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG) == 0 && ended.si_pid != 0; ended = {}) {
      if (ended.si_pid == child) return ended.si_code == CLD_EXITED ? ended.si_status : 128 + ended.si_status;
    }
  }
}

void reap_orphans() {
  while (::waitpid(-1, nullptr, WNOHANG) > 0) {
  }
}

void restore_default_signals() {
  // While SIGCHLD is ignored, the kernel discards children's exit codes.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  // PID 1 receives only the signals that it has a handler for.
  if (::getpid() == 1) {
    for (const int number : {SIGTERM, SIGINT, SIGQUIT, SIGPIPE})
      static_cast<void>(std::signal(number, exit_as_if_killed));
  }
  const sigset_t needed = set_of({SIGTERM, SIGINT, SIGUSR1});
  ::pthread_sigmask(SIG_UNBLOCK, &needed, nullptr);
}

}  // namespace rollcall
