#include "cli/common/terminal.hpp"

#include <unistd.h>

#include <cstdio>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace rollcall::commands {

Style::Style(const Environment& environment)
    : terminal_(::isatty(STDOUT_FILENO) == 1 && environment.get("TERM") != "dumb"),
      colours_(terminal_ && environment.get("NO_COLOR").empty()) {}

std::string Style::paint(std::string_view code, std::string_view text) const {
  return colours_ ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

Progress::Progress(const Environment& environment)
    : terminal_(::isatty(STDERR_FILENO) == 1 && environment.get("TERM") != "dumb") {}

void Progress::show(std::string_view text) const {
  if (!terminal_) return;
  // Unlike fmt::print, these do not throw when the terminal has gone.
  static_cast<void>(std::fputs("\r\x1b[K", stderr));
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

std::string format_table(const Style& style, const Row& heading, const std::vector<Row>& rows) {
  if (rows.empty()) return "";
  std::vector<size_t> widths;
  for (size_t column = 0; column < heading.size(); ++column) {
    size_t& width = widths.emplace_back(heading[column].size());
    for (const Row& row : rows) width = std::max(width, row[column].size());
  }
  const auto format_row = [&](const Row& row) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:{}}   ", printable(row[column]), widths[column]);
    return std::string(trim(line));
  };
  std::string text = style.bold(format_row(heading)) + "\n";
  for (const Row& row : rows) text += format_row(row) + "\n";
  return text + "\n";
}

void print_json(const nlohmann::json& value) {
  fmt::print("{}\n", value.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace rollcall::commands
