#include "dns/cache/store.hpp"

#include <algorithm>
#include <iterator>
#include <new>
#include <type_traits>
#include <utility>

namespace rollcall::dns {
namespace {

/// An entry that is unused for this long loses its protection. Otherwise pods that are long gone would fill the cache,
/// at the cost of those that are running.
constexpr Duration longest_unused_protection = 10min;

}  // namespace

CacheStore::Slot* CacheStore::Slot::make(const CacheKey& key, const Entry& entry) {
  static_assert(std::is_trivially_destructible_v<Entry>);
  auto* const memory = static_cast<char*>(::operator new(sizeof(Slot) + key.bytes.size() + entry.message.size()));
  auto* const slot = new (memory) Slot{{}, {}, {}, key.hash, entry, key.bytes.size()};
  char* const message = std::ranges::copy(key.bytes, memory + sizeof(Slot)).out;
  slot->entry.message = {message, entry.message.copy(message, entry.message.size())};
  return slot;
}

size_t CacheStore::Slot::weight() const {
  constexpr size_t index_and_allocator = 48;
  return sizeof(Slot) + index_and_allocator + key_size + entry.message.size();
}

/// The store limits both entries and bytes, so a client is charged for whichever of the two its entry uses more of.
size_t CacheStore::Slot::charge() const {
  return std::max(weight(), bytes_per_entry);
}

/// Fetches as much as a slot with an ordinary key and message takes.
void CacheStore::Slot::prefetch(const Slot* slot) {
  constexpr size_t cache_line = 64;
  for (size_t offset = 0; offset < sizeof(Slot) + 4 * cache_line; offset += cache_line)
    __builtin_prefetch(reinterpret_cast<const char*>(slot) + offset);
}

CacheStore::~CacheStore() {
  for (const Reference& each : index_) Slot::destroy(each.slot);
}

CacheStore::CacheStore(size_t capacity, std::optional<Duration> stale_for)
    : capacity_(capacity), max_bytes_(capacity * bytes_per_entry), stale_for_(stale_for) {}

CacheStore::Entry* CacheStore::find(const CacheKey& key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  found->slot->entry.used = true;
  return &found->slot->entry;
}

size_t CacheStore::insert(const CacheKey& key, const Entry& entry) {
  Slot& slot = *Slot::make(key, entry);
  bytes_ += slot.weight();
  size_t evicted = 0;
  for (; !index_.empty() && (index_.size() >= capacity_ || bytes_ > max_bytes_); ++evicted)
    remove(choose_victim(entry.stored));

  index_.insert({slot.hash, &slot});
  protect(slot);
  shares_.add(entry.owner, slot.charge());
  Slots<ByOwner>& slots = by_owner_[entry.owner];
  slots.push_front(slot);
  // A client that has just evicted an entry will probably evict its own oldest next, which also touches that entry's
  // neighbour. Neither is likely to be in the CPU's cache.
  if (evicted > 0 && &slots.back() != &slot) Slot::prefetch(&*std::prev(slots.end(), 2));
  return evicted;
}

void CacheStore::protect(Slot& slot) {
  slot.protection = protected_until(slot.entry);
  by_protection_[slot.protection].push_back(slot);
}

void CacheStore::unprotect(Slot& slot) {
  const auto slots = by_protection_.find(slot.protection);
  slots->second.erase(slots->second.iterator_to(slot));
  if (slots->second.empty()) by_protection_.erase(slots);
}

Instant CacheStore::protected_until(const Entry& entry) const {
  const Instant unused = std::max(entry.stored, entry.last_served) + longest_unused_protection;
  const Duration lifetime = 1s * entry.ttl;
  return std::chrono::ceil<std::chrono::seconds>(
      stale_for_ ? entry.stored + std::min<Duration>(unused - entry.stored - lifetime, *stale_for_) + lifetime
                 : unused);
}

CacheStore::Slot& CacheStore::choose_victim(Instant now) {
  while (by_protection_.begin()->first <= now) {
    Slot& slot = by_protection_.begin()->second.front();
    if (protected_until(slot.entry) <= now) return slot;
    unprotect(slot);
    protect(slot);
  }
  while (true) {
    Slots<ByOwner>& slots = by_owner_.at(shares_.heaviest());
    Slot& oldest = slots.back();
    if (const auto next_owner = std::exchange(oldest.entry.next_owner, std::nullopt)) {
      hand_over(oldest, *next_owner);
    } else if (std::exchange(oldest.entry.used, false)) {
      slots.pop_back();
      slots.push_front(oldest);
    } else {
      return oldest;
    }
  }
}

void CacheStore::hand_over(Slot& slot, Address next_owner) {
  const auto from = by_owner_.find(std::exchange(slot.entry.owner, next_owner));
  shares_.remove(from->first, slot.charge());
  shares_.add(next_owner, slot.charge());
  from->second.erase(from->second.iterator_to(slot));
  by_owner_[next_owner].push_front(slot);
  if (from->second.empty()) by_owner_.erase(from);
}

void CacheStore::erase(const CacheKey& key) {
  if (const auto found = index_.find(key); found != index_.end()) remove(*found->slot);
}

void CacheStore::remove(Slot& slot) {
  const Entry& entry = slot.entry;
  index_.erase(Reference{slot.hash, &slot});
  unprotect(slot);
  bytes_ -= slot.weight();
  shares_.remove(entry.owner, slot.charge());
  const auto slots = by_owner_.find(entry.owner);
  slots->second.erase(slots->second.iterator_to(slot));
  if (slots->second.empty()) by_owner_.erase(slots);
  Slot::destroy(&slot);
}

}  // namespace rollcall::dns
