#pragma once

#include <optional>
#include <string_view>

#include "base/net/address.hpp"

namespace rollcall::watch {

/// Parses an address as Kubernetes does: leading zeros are ignored, and an IPv4-mapped address is IPv4.
std::optional<Address> parse_api_address(std::string_view text);

}  // namespace rollcall::watch
