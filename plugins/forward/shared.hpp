#pragma once

#include <vector>

#include "plugins/forward/subscribed_forward.hpp"

namespace rollcall::plugins {

/// What `forward` leaves in Chain::shared for `cache`: its handlers, in order.
struct ForwardHandlers {
  std::vector<const dns::Forward*> plain;
  std::vector<dns::SubscribedForward*> subscribed;
};

}  // namespace rollcall::plugins
