#include "watch/objects/objects.hpp"

namespace rollcall::watch {

std::optional<Protocol> parse_protocol(std::string_view text) {
  for (const Protocol protocol : {Protocol::tcp, Protocol::udp, Protocol::sctp}) {
    if (text.empty() || text == to_string(protocol)) return protocol;
  }
  return std::nullopt;
}

std::string_view to_string(Protocol protocol) {
  constexpr std::array<std::string_view, 3> names{"TCP", "UDP", "SCTP"};
  return names.at(static_cast<size_t>(protocol));
}

const Owner* Meta::controller() const {
  for (const Owner& owner : owners) {
    if (owner.is_controller) return &owner;
  }
  return nullptr;
}

Pod::Phase parse_phase(std::string_view text) {
  if (text.empty() || text == "Pending") return Pod::Phase::pending;
  if (text == "Running") return Pod::Phase::running;
  if (text == "Succeeded") return Pod::Phase::succeeded;
  return text == "Failed" ? Pod::Phase::failed : Pod::Phase::unknown;
}

}  // namespace rollcall::watch
