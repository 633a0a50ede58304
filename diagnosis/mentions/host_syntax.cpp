#include "diagnosis/mentions/host_syntax.hpp"

#include "base/net/address.hpp"
#include "base/text.hpp"

namespace rollcall::diagnosis {

std::string host_in(std::string_view text) {
  if (Address::parse(text)) return std::string(text);
  const std::string_view whole = text;
  // In `NAME=URL` and `server.1=HOST:PORT`, the host follows the equals sign.
  if (const size_t equals = text.find('='); equals < text.find_first_of(":/?")) text.remove_prefix(equals + 1);
  if (const size_t scheme = text.find("://"); scheme != std::string_view::npos) {
    // In gRPC's `dns://SERVER/HOST`, the authority is the DNS server, and is usually empty.
    const bool host_is_path = text.starts_with("dns://") || text.substr(scheme).starts_with(":///");
    text.remove_prefix(scheme + 3);
    if (host_is_path) text.remove_prefix(text.find('/') + 1);
    text = text.substr(0, text.find_first_of("/?;"));
  } else if (text.starts_with("dns:") && text.size() > 4 && !is_digit(text[4])) {
    text.remove_prefix(4);
  }
  text.remove_prefix(text.rfind('@') + 1);
  const std::string_view implied = labels_implied_by(std::string_view(whole.data(), text.data()));
  text = without_lookup_prefix(text);
  text = text.starts_with('[') ? text.substr(1, text.find(']') - 1) : text.substr(0, text.find_first_of(":/"));
  return std::string(implied).append(text);
}

std::string_view without_lookup_prefix(std::string_view word) {
  for (const std::string_view prefix : {"dns+", "dnssrv+", "dnssrvnoa+"}) {
    if (word.starts_with(prefix)) return word.substr(prefix.size());
  }
  return word;
}

std::string_view labels_implied_by(std::string_view before) {
  constexpr std::string_view scheme = "mongodb+srv://";
  const size_t start = before.rfind(scheme);
  if (start == std::string_view::npos) return "";
  const std::string_view user = before.substr(start + scheme.size());
  const bool is_host = user.empty() || (user.ends_with('@') && user.find_first_of(" /") == std::string_view::npos);
  return is_host ? "_mongodb._tcp." : "";
}

std::vector<std::string> ends_of_range(std::string_view word) {
  const size_t open = word.find('{');
  const size_t close = word.find('}', open);
  const std::string_view inside = close == std::string_view::npos ? "" : word.substr(open + 1, close - open - 1);
  const auto ends = split(inside, ".");
  if (ends.size() != 2 || inside.find("..") == std::string_view::npos || !parse_integer<int>(ends[0]) ||
      !parse_integer<int>(ends[1]))
    return {std::string(word)};
  std::vector<std::string> names;
  for (const std::string_view end : ends)
    names.push_back(std::string(word.substr(0, open)).append(end).append(word.substr(close + 1)));
  return names;
}

}  // namespace rollcall::diagnosis
