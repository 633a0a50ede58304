#pragma once

#include "base/log/log.hpp"
#include "dns/forward/upstream.hpp"

namespace rollcall::dns {

/// Sends NOTIFY to one secondary server when a zone's serial changes (RFC 1996), and repeats it until it is
/// acknowledged.
class Notifier {
 public:
  Notifier(Name zone, std::function<uint32_t()> serial, const LinkOptions& secondary, EventLoop& loop, Log log);

 private:
  void check();

  Name zone_;
  std::function<uint32_t()> serial_;
  Upstream secondary_;
  Log log_;
  RepeatFilter warnings_;
  uint32_t acknowledged_ = 0;
  Handle attempt_;
  Handle timer_;
};

}  // namespace rollcall::dns
