#pragma once

#include "base/os/file_descriptor.hpp"
#include "cli/compare/cluster_names.hpp"

namespace rollcall::comparison {

/// Parses the query in one line of a text or JSON log. Returns nothing unless the query can be replayed.
std::optional<Query> logged_question(std::string_view line);

/// The questions in the output of the `log` directive: its common or combined format, or JSON. Other lines are skipped,
/// and so is whatever a log collector has put around a line. It holds one line at a time.
class LoggedQueries {
 public:
  /// `-` is standard input. This and next() throw InputError if the file cannot be read.
  explicit LoggedQueries(std::string path);

  /// Returns nothing at the end of the log.
  std::optional<Query> next();

 private:
  bool read_line();
  bool refill();
  [[noreturn]] void fail() const;

  std::string path_;
  FileDescriptor file_;
  std::string buffer_;
  size_t position_ = 0;
  bool has_ended_ = false;
  std::string line_;
};

}  // namespace rollcall::comparison
