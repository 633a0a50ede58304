#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace rollcall::watch {

/// Reads a Kubernetes quantity that is not negative, such as `20Gi`, `1.5G` or `2e9`. As there, it is rounded up to a
/// whole number, and capped at 2^63 - 1.
std::optional<int64_t> parse_quantity(std::string_view text);

}  // namespace rollcall::watch
