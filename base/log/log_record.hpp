#pragma once

#include <string>
#include <string_view>

#include "base/log/line_buffer.hpp"
#include "base/log/log.hpp"
#include "base/time.hpp"

namespace rollcall {

/// Formats a complete log line as CoreDNS would, including its line feed.
std::string format_log_record(Log::Format format, Log::Level level, std::string_view message, WallTime time);

/// Writes the fields that begin every JSON record. The caller adds any others, and the closing brace.
void open_json_record(LineBuffer& line, std::string_view level, std::string_view message, WallTime time);

}  // namespace rollcall
