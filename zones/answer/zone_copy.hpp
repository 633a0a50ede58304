#pragma once

#include "dns/pipeline/zone_source.hpp"
#include "zones/answer/lookup.hpp"

namespace rollcall::zones {

/// Copies the zone of `apex` for a transfer. `apex.reply` must hold the records about the zone itself as its answer,
/// and the catalog must be transferable.
dns::ZoneCopy copy_services(Lookup& apex, const Catalog& catalog);

}  // namespace rollcall::zones
