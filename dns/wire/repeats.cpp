#include "dns/wire/repeats.hpp"

#include <compare>
#include <tuple>

#include "base/text.hpp"

namespace rollcall::dns {
namespace {

std::strong_ordering compare_ignoring_case(std::string_view a, std::string_view b) {
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(),
                                                [](char x, char y) { return to_lower(x) <=> to_lower(y); });
}

}  // namespace

bool is_record_before(const Record& a, const Record& b) {
  if (a.type != b.type || a.klass != b.klass) return std::tie(a.type, a.klass) < std::tie(b.type, b.klass);
  // Case is ignored in data only where a name is its last part, since other bytes may look like letters.
  const DataLayout layout = layout_of(a.type);
  const bool ends_in_name = layout.names == 1 && layout.strings_before == 0 && !layout.has_trailer;
  const size_t exact = ends_in_name ? layout.bytes_before : std::string_view::npos;
  if (const auto order = a.data.substr(0, exact) <=> b.data.substr(0, exact); std::is_neq(order))
    return std::is_lt(order);
  const auto name_in = [&](const Record& record) { return record.data.substr(std::min(exact, record.data.size())); };
  if (const auto order = compare_ignoring_case(name_in(a), name_in(b)); std::is_neq(order)) return std::is_lt(order);
  return std::is_lt(compare_ignoring_case(a.owner.wire(), b.owner.wire()));
}

}  // namespace rollcall::dns
