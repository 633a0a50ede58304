#include "base/random.hpp"

#include <sys/random.h>

#include "base/error.hpp"

namespace rollcall {
namespace {

template <typename Value>
Value read_unpredictable() {
  Value value{};
  while (::getrandom(&value, sizeof value, 0) != sizeof value) {
    if (errno != EINTR) throw_errno("getrandom");
  }
  return value;
}

}  // namespace

Random Random::seeded_by_system() {
  return Random(unpredictable_number());
}

uint64_t unpredictable_number() {
  return read_unpredictable<uint64_t>();
}

uint16_t UnpredictableIds::next() {
  if (count_ == 0) {
    unused_ = read_unpredictable<decltype(unused_)>();
    count_ = unused_.size();
  }
  return unused_[--count_];
}

}  // namespace rollcall
