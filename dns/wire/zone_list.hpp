#pragma once

#include <optional>
#include <vector>

#include "dns/wire/name.hpp"

namespace rollcall::dns {

/// The zones that something applies to.
class ZoneList {
 public:
  ZoneList() = default;
  explicit ZoneList(std::vector<Name> zones) : zones_(std::move(zones)) {}
  static ZoneList everything() { return ZoneList({Name()}); }

  /// The longest zone that holds `name`.
  std::optional<NameView> match(NameView name) const {
    std::optional<NameView> longest;
    for (const NameView zone : zones_) {
      if ((!longest || zone.size() > longest->size()) && name.is_within(zone)) longest = zone;
    }
    return longest;
  }
  bool contains(NameView name) const { return match(name).has_value(); }

  const std::vector<Name>& names() const { return zones_; }

 private:
  std::vector<Name> zones_;
};

}  // namespace rollcall::dns
