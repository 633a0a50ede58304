#pragma once

#include <functional>

#include "zones/publish/publisher.hpp"

namespace rollcall::zones {

/// Visits objects from which Publisher::publish_provisionally() would rebuild the publisher's present records.
void for_each_object_to_save(const Publisher& publisher, const std::function<void(watch::Change)>& visit);

}  // namespace rollcall::zones
