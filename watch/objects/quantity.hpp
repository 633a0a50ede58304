#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace rollcall::watch {

/// Parses a non-negative Kubernetes quantity, such as `20Gi`, `1.5G` or `2e9`. As in Kubernetes, it is rounded up to a
/// whole number and capped at 2^63 - 1.
std::optional<int64_t> parse_quantity(std::string_view text);

}  // namespace rollcall::watch
