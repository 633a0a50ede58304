#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

ZoneList::ZoneList(std::vector<Name> zones) {
  constexpr size_t longest_scan = 16;
  auto table = std::make_shared<Table>();
  table->names = std::move(zones);
  table->is_only_root = table->names.size() == 1 && table->names[0].view().is_root();
  for (size_t i = 0; table->names.size() > longest_scan && i < table->names.size(); ++i)
    table->positions.emplace(table->names[i].view().wire(), i);
  table_ = std::move(table);
}

std::optional<size_t> ZoneList::find_by_scan(NameView name) const {
  const std::vector<Name>& zones = names();
  std::optional<size_t> longest;
  for (size_t i = 0; i < zones.size(); ++i) {
    if ((!longest || zones[i].view().size() > zones[*longest].view().size()) && name.is_within(zones[i])) longest = i;
  }
  return longest;
}

std::optional<size_t> ZoneList::find_by_hash(NameView name) const {
  for (;; name = name.parent()) {
    if (const auto found = table_->positions.find(name.wire()); found != table_->positions.end()) return found->second;
    if (name.is_root()) return std::nullopt;
  }
}

}  // namespace rollcall::dns
