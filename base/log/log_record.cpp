#include "base/log/log_record.hpp"

#include <array>

#include <fmt/format.h>

namespace rollcall {

std::string format_log_record(Log::Format format, Log::Level level, std::string_view message, WallTime time) {
  constexpr std::array<std::string_view, 4> text_levels{"DEBUG", "INFO", "WARNING", "ERROR"};
  constexpr std::array<std::string_view, 4> json_levels{"DEBUG", "INFO", "WARN", "ERROR"};
  const auto index = static_cast<size_t>(level);
  if (format == Log::Format::text) return fmt::format("[{}] {}\n", text_levels.at(index), message);

  // In JSON, the name of the plugin goes in a separate field.
  constexpr std::string_view prefix = "plugin/";
  std::string_view plugin;
  if (const size_t colon = message.find(": "); message.starts_with(prefix) && colon != std::string_view::npos) {
    plugin = message.substr(prefix.size(), colon - prefix.size());
    message.remove_prefix(colon + 2);
  }
  LineBuffer line;
  open_json_record(line, json_levels.at(index), message, time);
  if (!plugin.empty()) {
    line.add(R"(,"plugin":")");
    line.add_escaped(plugin);
    line.add('"');
  }
  line.add("}\n");
  return std::string(line.view());
}

void open_json_record(LineBuffer& line, std::string_view level, std::string_view message, WallTime time) {
  line.add(R"({"time":")");
  line.add_timestamp(time);
  line.add(R"(","level":")");
  line.add(level);
  line.add(R"(","msg":")");
  line.add_escaped(message);
  line.add('"');
}

}  // namespace rollcall
