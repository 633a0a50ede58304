#pragma once

#include <memory>
#include <span>

#include "dns/subscription/protocol/messages.hpp"
#include "zones/catalog/catalog.hpp"

namespace rollcall::zones {

/// What a server that answers from these catalogs tells its subscribers about them. The worst catalog decides.
inline dns::dso::Status describe_to_subscribers(std::span<const std::shared_ptr<const Catalog>> catalogs,
                                                WallTime now) {
  dns::dso::Status status;
  dns::dso::Freshness freshness;
  for (const auto& catalog : catalogs) {
    const bool isolates = catalog->hides_names();
    status.observes |= catalog->tenants && !isolates;
    status.isolates |= isolates;
    freshness.has_data &= catalog->is_ready() && (!isolates || catalog->knows_pods());
    if (const auto as_of = catalog->stale_since()) {
      const auto age = static_cast<uint32_t>(std::clamp<int64_t>(whole_seconds(now - *as_of), 1, UINT32_MAX));
      freshness.age_seconds = std::max(freshness.age_seconds, age);
    }
  }
  status.freshness = freshness;
  return status;
}

}  // namespace rollcall::zones
