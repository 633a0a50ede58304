#include "zones/catalog/reclaimer.hpp"

#include <algorithm>

namespace rollcall::zones {

void Reclaimer::retire(std::shared_ptr<const void> garbage) {
  // Collecting along the way keeps a change to every Service from holding two copies of the cluster.
  constexpr size_t collect_every = 64;
  retired_.emplace_back(epoch_.load(), std::move(garbage));
  if (retired_.size() % collect_every == 0) collect();
}

void Reclaimer::collect() {
  if (retired_.empty()) return;
  uint64_t oldest = ++epoch_;
  for (const Slot& slot : slots_) oldest = std::min(oldest, slot.epoch.load());
  while (!retired_.empty() && retired_.front().first < oldest) retired_.pop_front();
}

}  // namespace rollcall::zones
