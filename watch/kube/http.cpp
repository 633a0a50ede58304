#include "watch/kube/http.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace rollcall::watch::kube {

std::string url_escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool plain = is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z') || c == '-' || c == '.' || c == '_';
    escaped += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return escaped;
}

}  // namespace rollcall::watch::kube
