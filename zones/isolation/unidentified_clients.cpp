#include "zones/isolation/unidentified_clients.hpp"

#include <algorithm>

namespace rollcall::zones {

Instant UnidentifiedClients::note_query(const Address& client, Instant now) {
  constexpr Duration min_quiet_time = 1s;
  constexpr Duration max_quiet_time = 5min;
  const size_t hash = std::hash<std::string_view>()(client.bytes());
  Bucket& bucket = bucket_of(hash);
  auto* slot = std::ranges::find(bucket, hash, [](const Slot& each) { return each.hash.load(); });
  if (slot == bucket.end()) {
    slot = std::ranges::min_element(bucket, {},
                                    [](const Slot& each) { return std::pair(each.hash != 0, each.last_asked.load()); });
    slot->quiet_time = min_quiet_time;
    slot->grace_ends = now + grace_period;
  } else if (now - std::max(slot->last_asked.load(), slot->grace_ends.load()) > slot->quiet_time.load()) {
    slot->quiet_time = std::min(4 * slot->quiet_time.load(), max_quiet_time);
    slot->grace_ends = now + grace_period;
  }
  slot->last_asked = now;
  slot->hash = hash;
  return slot->grace_ends;
}

void UnidentifiedClients::forget(const Address& client) {
  const size_t hash = std::hash<std::string_view>()(client.bytes());
  for (Slot& slot : bucket_of(hash)) {
    if (slot.hash == hash) slot.hash = 0;
  }
}

Handle UnidentifiedClients::admit(const Address& client) {
  const auto permit = held_.acquire(client);
  if (!permit) return nullptr;
  return {this, [permit = *permit](UnidentifiedClients* self) { self->held_.release(permit); }};
}

}  // namespace rollcall::zones
