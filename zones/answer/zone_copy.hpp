#pragma once

#include "dns/pipeline/zone_source.hpp"
#include "zones/answer/lookup.hpp"

namespace rollcall::zones {

/// The zone that `apex` looks at, for a transfer. `apex.reply` answers with the records about the zone itself. The
/// catalog must keep a snapshot.
dns::ZoneCopy copy_services(Lookup& apex, const Catalog& catalog);

}  // namespace rollcall::zones
