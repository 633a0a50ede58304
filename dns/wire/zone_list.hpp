#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "dns/wire/name.hpp"

namespace rollcall::dns {

/// An immutable list of zones. Copies share their memory.
class ZoneList {
 public:
  ZoneList() : ZoneList(std::vector<Name>()) {}
  explicit ZoneList(std::vector<Name> zones);
  // There are no move operations, so that `table_` is never null.
  ZoneList(const ZoneList&) = default;
  ZoneList& operator=(const ZoneList&) = default;

  static ZoneList everything() { return ZoneList({Name()}); }

  /// Returns the index in names() of the longest zone that contains `name`. If a zone is listed twice, the first
  /// counts.
  [[gnu::always_inline]] std::optional<size_t> find(NameView name) const {
    if (table_->is_only_root) return 0;
    return table_->positions.empty() ? find_by_scan(name) : find_by_hash(name);
  }

  /// Returns the longest zone that contains `name`.
  std::optional<NameView> match(NameView name) const {
    const auto position = find(name);
    return position ? std::optional(names()[*position].view()) : std::nullopt;
  }

  bool contains(NameView name) const { return find(name).has_value(); }
  const std::vector<Name>& names() const { return table_->names; }

 private:
  struct Table {
    std::vector<Name> names;
    bool is_only_root = false;
    /// Empty for a short list, which is quicker to scan.
    std::unordered_map<std::string_view, size_t> positions;
  };

  std::optional<size_t> find_by_scan(NameView name) const;
  std::optional<size_t> find_by_hash(NameView name) const;

  std::shared_ptr<const Table> table_;
};

}  // namespace rollcall::dns
