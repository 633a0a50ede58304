#pragma once

#include <memory>
#include <vector>

#include "dns/pipeline/router.hpp"

namespace rollcall::simulation {

/// A router with one server block, for the root zone.
inline std::shared_ptr<const dns::Router> router_of(std::vector<std::unique_ptr<dns::Handler>> handlers) {
  return std::make_shared<dns::Router>(
      std::vector{std::make_shared<const dns::Block>(dns::ZoneList::everything(), dns::Block::Options(),
                                                     std::move(handlers), std::vector<std::unique_ptr<dns::Hook>>())});
}

}  // namespace rollcall::simulation
