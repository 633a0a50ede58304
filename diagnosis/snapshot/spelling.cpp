#include "diagnosis/snapshot/spelling.hpp"

#include <algorithm>

#include "base/edit_distance.hpp"

namespace rollcall::diagnosis {

// The sorted names are walked like a trie. A prefix that is already too distant rules out every name that begins with
// it.
std::string nearest_in(const Dictionary& names, std::string_view name) {
  std::string best;
  EditDistance edits(name);
  size_t least = edits.limit();
  const std::string& prefix = edits.candidate();
  for (auto other = names.begin(); other != names.end() && least > 1;) {
    edits.truncate(static_cast<size_t>(std::ranges::mismatch(prefix, *other).in1 - prefix.begin()));
    while (prefix.size() < other->size() && edits.lower_bound() < least) edits.append((*other)[prefix.size()]);
    if (edits.lower_bound() >= least) {
      other = names.upper_bound(std::max(prefix + '\xff', *other));
      continue;
    }
    if (edits.distance() > 0 && edits.distance() < least) {
      least = edits.distance();
      best = *other;
    }
    ++other;
  }
  return best;
}

}  // namespace rollcall::diagnosis
