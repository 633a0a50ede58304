#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace rollcall {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
/// A monotonic time, for measuring intervals.
using Instant = std::chrono::steady_clock::time_point;
/// A wall-clock time, as in the timestamps of objects and files.
using WallTime = std::chrono::system_clock::time_point;

/// Reads a non-negative duration in Go's notation: `2s`, `1m30s`, `1.5h`, `0`.
std::optional<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

/// The result is clamped to the range of a WallTime.
WallTime time_from_unix(int64_t seconds);
/// Reads RFC 3339.
std::optional<WallTime> parse_timestamp(std::string_view text);
/// Writes RFC 3339 in UTC, in whole seconds.
std::string format_timestamp(WallTime time);

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}
inline int64_t whole_seconds(Duration duration) {
  return std::chrono::floor<std::chrono::seconds>(duration).count();
}

}  // namespace rollcall
