#pragma once

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// Text with CoreDNS's placeholders, such as `{name}` and `{common}`. Braces around anything else stay as they are.
class LogFormat {
 public:
  /// What a line is about.
  struct Subject {
    const Exchange& exchange;
    std::string_view message;
    const SocketAddress& listener;
  };

  explicit LogFormat(std::string_view format) { parse(format); }

  std::string expand(const Subject& subject) const;

 private:
  class Line;
  using Placeholder = void (*)(const Subject& subject, Line& line);

  /// Plain text, and then a placeholder or a label of the metadata, if there is one.
  struct Piece {
    std::string text;
    Placeholder placeholder = nullptr;
    std::optional<std::string> metadata_label = {};
  };

  static Placeholder find_placeholder(std::string_view name);
  void parse(std::string_view format);

  std::vector<Piece> pieces_{1};
};

}  // namespace rollcall::dns
