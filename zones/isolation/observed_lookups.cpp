#include "zones/isolation/observed_lookups.hpp"

#include <algorithm>
#include <functional>

namespace rollcall::zones {

void ObservedLookups::add(std::string_view from, std::string_view to, Instant now) {
  Slot& slot = find_or_claim(from, to);
  slot.last_seen.store(now, std::memory_order_relaxed);
  ++slot.lookups;
}

ObservedLookups::Slot& ObservedLookups::find_or_claim(std::string_view from, std::string_view to) {
  const std::hash<std::string_view> hash_text;
  const size_t hash = std::max<size_t>(hash_text(from) * 31 + hash_text(to), 1);
  for (size_t probe = 0; probe < max_probes; ++probe) {
    Slot& slot = slots_[(hash + probe) % capacity];
    size_t owner = slot.hash;
    if (owner == 0 && slot.hash.compare_exchange_strong(owner, hash)) {
      from.copy(slot.from.data(), slot.from.size() - 1);
      to.copy(slot.to.data(), slot.to.size() - 1);
      slot.arrival = ++arrivals_;
      return slot;
    }
    if (owner == hash) return slot;
  }
  return overflow_;
}

std::vector<ObservedLookups::Pair> ObservedLookups::read(size_t limit) const {
  std::vector<Pair> pairs;
  Pair rest{std::string(others), std::string(others), overflow_.lookups, overflow_.last_seen};
  for (const Slot& slot : slots_) {
    const size_t arrival = slot.arrival;
    const uint64_t lookups = slot.lookups;
    if (arrival == 0 || lookups == 0) continue;
    if (arrival <= limit) {
      pairs.push_back({slot.from.data(), slot.to.data(), lookups, slot.last_seen});
    } else {
      rest.lookups += lookups;
      rest.last_seen = std::max(rest.last_seen, slot.last_seen.load());
    }
  }
  if (rest.lookups > 0) pairs.push_back(std::move(rest));
  return pairs;
}

}  // namespace rollcall::zones
