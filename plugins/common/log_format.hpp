#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/log/line_buffer.hpp"
#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// Text with CoreDNS's placeholders, such as `{name}` and `{common}`. Braces around anything else stay as they are.
/// If the text is shaped as a JSON object, what is filled in is escaped, so that it stays valid.
class LogFormat {
 public:
  /// What a line is about.
  struct Subject {
    const Exchange& exchange;
    /// Empty if the query was dropped.
    std::string_view message;
    const SocketAddress& listener;
    Duration elapsed = exchange.worker.scheduler.now() - exchange.request.arrival.time;
  };

  /// `has_metadata` brings the labels `log/class` and `log/type`.
  explicit LogFormat(std::string_view format, bool has_metadata = false);

  void append(const Subject& subject, LineBuffer& line) const;
  std::string expand(const Subject& subject) const;
  /// Whether the result never has a control character.
  bool is_printable() const { return is_printable_; }

  /// Adds CoreDNS's fields of a query to an open JSON record.
  static void append_json_fields(const Subject& subject, LineBuffer& line);

 private:
  using Placeholder = void (*)(const Subject& subject, LineBuffer& line);
  /// Plain text, and then a placeholder or a label of the metadata, if there is one.
  struct Piece {
    std::string text;
    Placeholder placeholder = nullptr;
    std::optional<std::string> metadata_label = {};
  };

  Placeholder find_placeholder(std::string_view name) const;
  void parse(std::string_view format);
  /// For `{common}` and `{combined}`, which have quotes of their own.
  void parse_shorthand(std::string_view format);

  bool is_json_;
  bool has_metadata_;
  bool is_printable_;
  std::vector<Piece> pieces_{1};
};

}  // namespace rollcall::dns
