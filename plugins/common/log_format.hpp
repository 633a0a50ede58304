#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/log/line_buffer.hpp"
#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// A format string with CoreDNS's placeholders, such as `{name}` and `{common}`. Unknown placeholders are kept as text.
/// If the format looks like a JSON object, the substituted values are escaped, so that the result is valid JSON.
class LogFormat {
 public:
  /// The query that a log line describes.
  struct Subject {
    const Exchange& exchange;
    /// The encoded reply, which is empty if the query was dropped.
    std::string_view message;
    const SocketAddress& listener;
    Duration elapsed = exchange.worker.scheduler.now() - exchange.request.arrival.time;
  };

  /// `has_metadata` enables the placeholders `{/log/class}` and `{/log/type}`.
  explicit LogFormat(std::string_view format, bool has_metadata = false);

  void append(const Subject& subject, LineBuffer& line) const;
  std::string expand(const Subject& subject) const;
  /// Returns whether the output can never contain a control character.
  bool is_printable() const { return is_printable_; }

  /// Appends the fields that CoreDNS logs for a query to an unfinished JSON record.
  static void append_json_fields(const Subject& subject, LineBuffer& line);

 private:
  using Placeholder = void (*)(const Subject& subject, LineBuffer& line);
  /// Literal text, optionally followed by a placeholder or a metadata label.
  struct Piece {
    std::string text;
    Placeholder placeholder = nullptr;
    std::optional<std::string> metadata_label = {};
  };

  Placeholder find_placeholder(std::string_view name) const;
  void parse(std::string_view format);
  /// Expands `{common}` or `{combined}`, whose quotes must be escaped inside JSON.
  void parse_shorthand(std::string_view format);

  bool is_json_;
  bool has_metadata_;
  bool is_printable_;
  std::vector<Piece> pieces_{1};
};

}  // namespace rollcall::dns
