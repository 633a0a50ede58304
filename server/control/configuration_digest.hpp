#pragma once

#include <string>

#include "base/os/environment.hpp"

namespace rollcall::control {

/// A short text that servers share if they run the same Corefile, by its fingerprint, with the same ROLLCALL_ options.
std::string configuration_digest(std::string fingerprint, const Environment& environment);

/// In hexadecimal, for CoreDNS's metric of reloads.
std::string corefile_sha512(const std::string& fingerprint);

}  // namespace rollcall::control
