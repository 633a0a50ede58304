#include "dns/forward/notifier.hpp"

namespace rollcall::dns {

Notifier::Notifier(Name zone, std::function<uint32_t()> serial, const LinkOptions& secondary, EventLoop& loop, Log log)
    : zone_(std::move(zone)),
      serial_(std::move(serial)),
      secondary_(secondary.server.to_string(), Upstream::Links::plain(loop, secondary), {},
                 std::make_shared<UpstreamCounters>(), loop),
      log_(std::move(log)),
      timer_(loop.every(1s, [this] { check(); })) {}

void Notifier::check() {
  constexpr uint16_t notify_opcode = 4 << 11;
  const uint32_t serial = serial_();
  if (serial == acknowledged_) return;
  const Attempt attempt{{zone_, Type::soa}, notify_opcode | flag::authoritative, std::nullopt, Transport::udp, 900ms};
  attempt_ = secondary_.ask(attempt, [this, serial](const Attempt::Result& result) {
    if (!result.message.empty()) {
      acknowledged_ = serial;
      warnings_.clear();
    } else if (warnings_.is_new(result.failure)) {
      log_.warning("cannot notify {} of a change to {}: {}", secondary_.name(), zone_.to_text(), result.failure);
    }
  });
}

}  // namespace rollcall::dns
