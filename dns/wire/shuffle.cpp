#include "dns/wire/shuffle.hpp"

namespace rollcall::dns {

void shuffle_records(std::vector<Record>& records, Random& random) {
  // Fisher-Yates, started afresh with each run of one type.
  for (size_t first = 0, i = 1; i < records.size(); ++i) {
    const Type type = records[i].type;
    if (type != records[first].type) {
      first = i;
    } else if (type == Type::a || type == Type::aaaa || type == Type::mx) {
      std::swap(records[i], records[first + random.below(i - first + 1)]);
    }
  }
}

}  // namespace rollcall::dns
