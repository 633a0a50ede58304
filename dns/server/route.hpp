#pragma once

#include <memory>

#include "dns/pipeline/router.hpp"

namespace rollcall::dns {

/// One worker's current router for an address. The worker's sockets and connections share it, so a reload reaches them
/// all.
struct Route {
  /// Null once the address is no longer served.
  std::shared_ptr<const Router> router;
};

}  // namespace rollcall::dns
