#include "base/random.hpp"

#include <sys/random.h>

#include "base/error.hpp"

namespace rollcall {

Random Random::seeded_by_system() {
  return Random(unpredictable_number());
}

uint64_t unpredictable_number() {
  uint64_t number = 0;
  while (::getrandom(&number, sizeof number, 0) != sizeof number) {
    if (errno != EINTR) throw_errno("getrandom");
  }
  return number;
}

}  // namespace rollcall
