#include "dns/cache/store.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace rollcall::dns {
namespace {

/// An entry that is unused for this long loses its protection. Otherwise pods that are long gone would fill the cache,
/// at the cost of those that are running.
constexpr Duration longest_unused_protection = 10min;

size_t weight_of(const CacheStore::Entry& entry) {
  constexpr size_t node_overhead = 160;
  return sizeof entry + node_overhead + entry.key.size() + entry.message.size();
}

/// The store limits both entries and bytes, so a client is charged for whichever of the two its entry uses more of.
size_t charge_for(const CacheStore::Entry& entry) {
  return std::max(weight_of(entry), CacheStore::bytes_per_entry);
}

}  // namespace

CacheStore::CacheStore(size_t capacity, std::optional<Duration> stale_for)
    : capacity_(capacity), max_bytes_(capacity * bytes_per_entry), stale_for_(stale_for) {}

CacheStore::Entry* CacheStore::find(const CacheKey& key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  found->slot->entry.used = true;
  return &found->slot->entry;
}

size_t CacheStore::insert(Entry entry) {
  bytes_ += weight_of(entry);
  size_t evicted = 0;
  for (; !index_.empty() && (index_.size() >= capacity_ || bytes_ > max_bytes_); ++evicted)
    remove(choose_victim(entry.stored));

  shares_.add(entry.owner, charge_for(entry));
  Slots& slots = by_owner_[entry.owner];
  const size_t hash = CacheKey(entry.key).hash;
  const auto slot = slots.insert(slots.begin(), Slot{std::move(entry), hash});
  slot->protection = by_protection_.emplace_hint(by_protection_.end(), protected_until(slot->entry), slot);
  index_.insert({hash, slot});
  if (evicted > 0) prefetch_victim(slots);
  return evicted;
}

/// A client that has just evicted an entry will probably evict its own oldest next, and that entry is unlikely to be in
/// the CPU's cache.
void CacheStore::prefetch_victim(const Slots& slots) {
  const Slot& next = slots.back();
  for (const void* part :
       std::initializer_list<const void*>{next.entry.key.data(), next.entry.message.data(), &*next.protection})
    __builtin_prefetch(part);
  if (slots.size() == 1) return;
  const auto* after_next = reinterpret_cast<const char*>(&*std::prev(slots.end(), 2));
  constexpr size_t cache_line = 64;
  for (size_t offset = 0; offset < sizeof(Slot) + cache_line; offset += cache_line)
    __builtin_prefetch(after_next + offset);
}

Instant CacheStore::protected_until(const Entry& entry) const {
  const Instant unused = std::max(entry.stored, entry.last_served) + longest_unused_protection;
  if (!stale_for_) return unused;
  return entry.stored + std::min<Duration>(unused - entry.stored - 1s * entry.ttl, *stale_for_) + 1s * entry.ttl;
}

CacheStore::Slots::iterator CacheStore::choose_victim(Instant now) {
  while (by_protection_.begin()->first <= now) {
    const Slots::iterator slot = by_protection_.begin()->second;
    const Instant end = protected_until(slot->entry);
    if (end <= now) return slot;
    by_protection_.erase(slot->protection);
    slot->protection = by_protection_.emplace(end, slot);
  }
  while (true) {
    Slots& slots = by_owner_.at(shares_.heaviest());
    const auto oldest = std::prev(slots.end());
    if (const auto next_owner = std::exchange(oldest->entry.next_owner, std::nullopt)) {
      hand_over(oldest, *next_owner);
    } else if (std::exchange(oldest->entry.used, false)) {
      slots.splice(slots.begin(), slots, oldest);
    } else {
      return oldest;
    }
  }
}

void CacheStore::hand_over(Slots::iterator slot, Address next_owner) {
  const auto from = by_owner_.find(std::exchange(slot->entry.owner, next_owner));
  shares_.remove(from->first, charge_for(slot->entry));
  shares_.add(next_owner, charge_for(slot->entry));
  Slots& to = by_owner_[next_owner];
  to.splice(to.begin(), from->second, slot);
  if (from->second.empty()) by_owner_.erase(from);
}

void CacheStore::erase(const CacheKey& key) {
  if (const auto found = index_.find(key); found != index_.end()) remove(found->slot);
}

void CacheStore::remove(Slots::iterator slot) {
  const Entry& entry = slot->entry;
  index_.erase(Reference{slot->hash, slot});
  by_protection_.erase(slot->protection);
  bytes_ -= weight_of(entry);
  shares_.remove(entry.owner, charge_for(entry));
  const auto slots = by_owner_.find(entry.owner);
  slots->second.erase(slot);
  if (slots->second.empty()) by_owner_.erase(slots);
}

}  // namespace rollcall::dns
