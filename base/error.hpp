#pragma once

#include <cerrno>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

namespace rollcall {

/// A line of a file that a user wrote. Line 0 stands for the whole file.
struct Place {
  std::string file;
  int line = 0;

  std::string to_string() const { return line == 0 ? file : file + ":" + std::to_string(line); }
};

/// Something is wrong with what a user gave us. Commands exit with 2.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& cause) : std::runtime_error(cause) {}
  InputError(const Place& place, const std::string& cause)
      : std::runtime_error(place.to_string() + ": " + cause), place_(std::make_shared<Place>(place)) {}

  /// Null if it names none.
  const Place* place() const { return place_.get(); }

 private:
  /// Shared, since copying an exception must not throw.
  std::shared_ptr<const Place> place_;
};

[[noreturn]] inline void throw_errno(const std::string& action) {
  throw std::system_error(errno, std::generic_category(), action);
}

}  // namespace rollcall
