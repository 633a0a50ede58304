#include "plugins/rewrite/name_template.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/pipeline/metadata.hpp"

namespace rollcall::dns {

NameTemplate::NameTemplate(std::string_view text, const Pattern& pattern) {
  const std::string whole = quote(text);
  const bool has_final_dot = text.ends_with('.');
  for (size_t open = text.find_first_of("{}"); open != std::string_view::npos; open = text.find_first_of("{}")) {
    const size_t close = text.find_first_of("{}", open + 1);
    if (text[open] != '{' || close == std::string_view::npos || text[close] != '}')
      throw InputError(whole + " has an unmatched or nested brace");
    const std::string_view inside = text.substr(open + 1, close - open - 1);
    Piece& piece = pieces_.emplace_back(Piece{std::string(text.substr(0, open)), parse_integer<size_t>(inside)});
    text.remove_prefix(close + 1);
    if (piece.group) {
      if (*piece.group >= pattern.group_count())
        throw InputError(quote(pattern.text()) + " has no group " + std::string(inside));
      continue;
    }
    const size_t slash = inside.find('/');
    if (slash == std::string_view::npos || slash == 0 || slash + 1 == inside.size())
      throw InputError(quote(inside) + " is neither a group's number nor a label such as kubernetes/client-namespace");
    piece.label = inside;
  }
  pieces_.push_back({std::string(text) + (has_final_dot ? "" : ".")});
}

std::optional<std::string_view> NameTemplate::expand(const Pattern::Groups& groups, Exchange& exchange) const {
  std::string_view result;
  for (const Piece& piece : pieces_) {
    std::string_view value = piece.group ? groups.at(*piece.group) : "";
    if (!piece.label.empty()) {
      // For a label about the client, this keeps node caches from sharing the answer, even if the label is unset.
      value = metadata_value(exchange.request, piece.label);
      if (value.empty()) return std::nullopt;
    }
    result = exchange.reply.keep({result, piece.text, value});
  }
  return result;
}

}  // namespace rollcall::dns
