#include "base/process.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall {
namespace {

/// Files in memory stand in for pipes, so that neither side can block on the other.
Descriptor memory_file(std::string_view content) {
  Descriptor file(::memfd_create("rollcall", MFD_CLOEXEC));
  if (!file || ::pwrite(file.get(), content.data(), content.size(), 0) != static_cast<ssize_t>(content.size())) {
    throw_errno("cannot make a temporary file");
  }
  return file;
}

std::string content_of(const Descriptor& file) {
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

pid_t spawn(const Command& command, const Descriptor& input, const Descriptor& output) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> variables;
  for (const auto& [name, value] : command.environment.variables()) variables.push_back(join({name, value}, "="));

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  if (command.capture_output) ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  pid_t child = 0;
  const int failure = ::posix_spawnp(&child, arguments.at(0).c_str(), &actions, nullptr, pointers_to(arguments).data(),
                                     pointers_to(variables).data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::system_error(failure, std::generic_category(), "cannot run " + quote(arguments[0]));
  return child;
}

}  // namespace

CommandResult run_command(const Command& command) {
  const Descriptor input = memory_file(command.input);
  const Descriptor output = memory_file("");
  const pid_t child = spawn(command, input, output);

  constexpr Duration pause = 5ms;
  int status = 0;
  for (Duration waited{}; ::waitpid(child, &status, command.timeout ? WNOHANG : 0) != child; waited += pause) {
    if (command.timeout && waited >= *command.timeout) {
      ::kill(child, SIGKILL);
      ::waitpid(child, &status, 0);
      throw std::runtime_error(quote(command.arguments[0]) + " did not finish within " + format_duration(waited));
    }
    std::this_thread::sleep_for(pause);
  }
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), content_of(output)};
}

}  // namespace rollcall
