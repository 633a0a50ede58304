#pragma once

#include <string>

#include "base/os/environment.hpp"

namespace rollcall::control {

/// Returns a short digest that is the same for servers with the same Corefile fingerprint and the same ROLLCALL_
/// environment variables.
std::string configuration_digest(std::string fingerprint, const Environment& environment);

/// Returns the hash in hexadecimal, for CoreDNS's reload metric.
std::string corefile_sha512(const std::string& fingerprint);

}  // namespace rollcall::control
