#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "dns/pipeline/exchange.hpp"
#include "dns/wire/presentation.hpp"

namespace rollcall::dns {

/// A zone as it was at one moment.
struct ZoneCopy {
  OwnedRecord soa;
  /// Adds some more of its other records. Returns false, having added none, after the last.
  std::function<bool(std::vector<OwnedRecord>&)> read_more;
  /// The memory that `read_more` has to itself.
  size_t held_bytes = 0;
};

/// A handler whose zones can be transferred.
class ZoneSource {
 public:
  virtual ~ZoneSource() = default;
  virtual std::vector<Name> transferable_zones() const = 0;
  /// Any thread may ask this.
  virtual uint32_t serial_of(NameView zone) const = 0;
  /// Nothing while it does not know the whole zone.
  virtual std::optional<ZoneCopy> copy_zone(NameView zone, Exchange& exchange) const = 0;
};

}  // namespace rollcall::dns
