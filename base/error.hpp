#pragma once

#include <cerrno>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

namespace rollcall {

/// A line in a file that a user wrote. Line 0 refers to the file as a whole.
struct Place {
  std::string file;
  int line = 0;

  std::string to_string() const { return line == 0 ? file : file + ":" + std::to_string(line); }
};

/// An error in the user's input, such as a flag or a file. A command that catches it exits with status 2.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& cause) : std::runtime_error(cause) {}
  InputError(const Place& place, const std::string& cause)
      : std::runtime_error(place.to_string() + ": " + cause), place_(std::make_shared<Place>(place)) {}

  /// Returns null if the error has no location.
  const Place* place() const { return place_.get(); }

 private:
  /// This is a shared pointer because copying an exception must not throw.
  std::shared_ptr<const Place> place_;
};

[[noreturn]] inline void throw_errno(const std::string& action) {
  throw std::system_error(errno, std::generic_category(), action);
}

}  // namespace rollcall
