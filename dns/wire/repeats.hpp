#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "dns/wire/protocol.hpp"

namespace rollcall::dns {

/// Orders records by what makes them the same record, which is all but the TTL and the case of names.
bool is_record_before(const Record& a, const Record& b);

/// Keeps only the first of each record, in order (RFC 2181 section 5). `view_of` gives an element's Record.
/// It allocates only for a long list.
template <typename Element, typename ViewOf = std::identity>
void drop_repeats(std::vector<Element>& records, const ViewOf& view_of = {}) {
  constexpr size_t max_to_scan = 16;
  const auto is_before = [&](size_t a, size_t b) { return is_record_before(view_of(records[a]), view_of(records[b])); };
  std::set<size_t, decltype(is_before)> index(is_before);
  const auto is_new = [&](size_t last) {
    if (records.size() > max_to_scan) return index.insert(last).second;
    size_t other = 0;
    while (other < last && (is_before(other, last) || is_before(last, other))) ++other;
    return other == last;
  };
  size_t kept = 0;
  for (size_t i = 0; i < records.size(); ++i) {
    if (kept != i) records[kept] = std::move(records[i]);
    if (is_new(kept)) ++kept;
  }
  records.resize(kept);
}

}  // namespace rollcall::dns
