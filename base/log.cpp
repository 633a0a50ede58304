#include "base/log.hpp"

#include <array>

#include "base/text.hpp"

namespace rollcall {

void Log::write(Level level, std::string_view message) const {
  sink_(level, printable(message));
}

}  // namespace rollcall
