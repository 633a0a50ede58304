#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "dns/pipeline/exchange.hpp"
#include "dns/wire/presentation.hpp"

namespace rollcall::dns {

/// A snapshot of a zone, for a zone transfer.
struct ZoneCopy {
  OwnedRecord soa;
  /// Appends the next few records other than the SOA. Returns false, without appending any, once there are no more.
  std::function<bool(std::vector<OwnedRecord>&)> read_more;
  /// The memory that `read_more` keeps alive and shares with nothing else.
  size_t held_bytes = 0;
};

/// A handler whose zones can be transferred.
class ZoneSource {
 public:
  virtual ~ZoneSource() = default;
  virtual std::vector<Name> transferable_zones() const = 0;
  /// Any thread may call this.
  virtual uint32_t serial_of(NameView zone) const = 0;
  /// Returns nothing if the zone is not completely loaded yet.
  virtual std::optional<ZoneCopy> copy_zone(NameView zone, Exchange& exchange) const = 0;
};

}  // namespace rollcall::dns
