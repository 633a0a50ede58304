#pragma once

#include <string>

#include "base/os/environment.hpp"

// The commands that talk to a running `rollcall serve --manifests`. Each returns the exit code.
namespace rollcall::commands {

struct PodOptions {
  std::string action;
  std::string name;
  std::string ns;
  bool force = false;
};
int pod(const PodOptions& options, const Environment& environment);

struct DeleteOptions {
  /// `KIND/NAME`
  std::string object;
  std::string ns;
  std::string cascade = "background";
};
int delete_object(const DeleteOptions& options, const Environment& environment);

}  // namespace rollcall::commands
