#include "diagnosis/snapshot/spelling.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace rollcall::diagnosis {
namespace {

/// The edit distances from one word to each prefix of another.
using Distances = std::vector<size_t>;

Distances after_letter(const Distances& before, char letter, std::string_view name) {
  Distances row(before.size(), before[0] + 1);
  for (size_t i = 0; i < name.size(); ++i)
    row[i + 1] = std::min({before[i + 1] + 1, row[i] + 1, before[i] + (name[i] == letter ? 0 : 1)});
  return row;
}

}  // namespace

// The sorted names are walked like a trie. A prefix that is already too distant rules out every name that begins with
// it.
std::string nearest_in(const Dictionary& names, std::string_view name) {
  std::string best;
  size_t least = name.size() < 5 ? 2 : 3;
  std::vector<Distances> rows{Distances(name.size() + 1)};
  std::iota(rows[0].begin(), rows[0].end(), 0);
  std::string prefix;
  for (auto other = names.begin(); other != names.end() && least > 1;) {
    prefix.erase(std::ranges::mismatch(prefix, *other).in1, prefix.end());
    rows.resize(prefix.size() + 1);
    while (prefix.size() < other->size() && std::ranges::min(rows.back()) < least) {
      prefix += (*other)[prefix.size()];
      rows.push_back(after_letter(rows.back(), prefix.back(), name));
    }
    if (std::ranges::min(rows.back()) >= least) {
      other = names.upper_bound(std::max(prefix + '\xff', *other));
      continue;
    }
    if (const size_t distance = rows.back().back(); distance > 0 && distance < least) {
      least = distance;
      best = *other;
    }
    ++other;
  }
  return best;
}

}  // namespace rollcall::diagnosis
