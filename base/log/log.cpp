#include "base/log/log.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace rollcall {

void Log::write(Level level, std::string_view message) const {
  const auto is_control = [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; };
  if (format_ == Format::json || std::ranges::none_of(message, is_control)) return sink_(level, message);
  sink_(level, printable(message));
}

}  // namespace rollcall
