#pragma once

#include <string>
#include <string_view>

#include "base/log/line_buffer.hpp"
#include "base/log/log.hpp"
#include "base/time.hpp"

namespace rollcall {

/// A whole line of the log, with its line feed, as CoreDNS would write it.
std::string format_log_record(Log::Format format, Log::Level level, std::string_view message, WallTime time);

/// Adds the fields with which every JSON record begins. The caller adds its own, and the closing brace.
void open_json_record(LineBuffer& line, std::string_view level, std::string_view message, WallTime time);

}  // namespace rollcall
