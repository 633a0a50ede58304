#pragma once

#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "base/os/environment.hpp"

namespace rollcall::commands {

/// Colours for standard output, if that is a terminal and NO_COLOR is not set.
class Style {
 public:
  explicit Style(const Environment& environment);

  bool is_terminal() const { return terminal_; }
  std::string bold(std::string_view text) const { return paint("1", text); }
  std::string good(std::string_view text) const { return paint("32", text); }
  std::string warning(std::string_view text) const { return paint("33", text); }
  std::string bad(std::string_view text) const { return paint("31", text); }

 private:
  std::string paint(std::string_view code, std::string_view text) const;

  bool terminal_;
  bool colours_;
};

/// One line on standard error that says what a slow command is doing. It is shown only on a terminal, and is erased
/// when this object is destroyed.
class Progress {
 public:
  explicit Progress(const Environment& environment);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { show(""); }

  /// Replaces the line.
  void show(std::string_view text) const;

 private:
  bool terminal_;
};

using Row = std::vector<std::string>;

/// Formats aligned columns followed by a blank line. Returns "" if there are no rows.
std::string format_table(const Style& style, const Row& heading, const std::vector<Row>& rows);

/// Prints indented JSON. Invalid UTF-8, which a pod or a file may have supplied, is replaced.
void print_json(const nlohmann::json& value);

}  // namespace rollcall::commands
