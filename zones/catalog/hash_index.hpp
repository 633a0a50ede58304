#pragma once

#include <bit>
#include <string_view>
#include <utility>
#include <vector>

#include "zones/catalog/reclaimer.hpp"

namespace rollcall::zones {

/// Hashes bytes for a HashIndex, which reserves the values 0 and 1.
inline uint32_t hash_of(std::string_view bytes) {
  return std::max(static_cast<uint32_t>(std::hash<std::string_view>()(bytes)), 2U);
}

/// A multimap from hashes to pointers or numbers, which one thread edits in place while pinned readers search it.
///
/// It holds no keys, so readers must check each value that they are offered. That check also makes it harmless when the
/// writer reuses a slot during a read. Hashes and values are in separate arrays, so a miss reads one cache line.
template <typename Value>
class HashIndex {
 public:
  explicit HashIndex(Reclaimer& reclaimer) : reclaimer_(reclaimer) { rebuild(); }

  /// Returns the first value with this hash that `matches`, or else null.
  template <typename Matches>
  Value find(uint32_t hash, const Matches& matches) const {
    const Table& table = *published_.load();
    for (size_t slot = hash & table.mask;; slot = (slot + 1) & table.mask) {
      const uint32_t found = table.hashes[slot];
      if (found == vacant) return {};
      if (found != hash) continue;
      if (const Value value = table.values[slot]; matches(value)) return value;
    }
  }

  template <typename Visit>
  void for_each(uint32_t hash, const Visit& visit) const {
    find(hash, [&](Value value) {
      visit(value);
      return false;
    });
  }

  void prefetch(uint32_t hash) const {
    const Table& table = *published_.load();
    __builtin_prefetch(&table.hashes[hash & table.mask]);
    __builtin_prefetch(&table.values[hash & table.mask]);
  }

  // Only the writer may call the rest.

  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (size_t slot = 0; slot <= table_->mask; ++slot) {
      if (table_->hashes[slot] > erased) visit(table_->values[slot].load());
    }
  }

  void insert(uint32_t hash, Value value) {
    if (table_->used * 4 >= table_->hashes.size() * 3) rebuild();
    table_->insert(hash, value);
    ++size_;
  }

  void clear() {
    auto old = std::exchange(table_, nullptr);
    size_ = 0;
    rebuild();
    reclaimer_.retire(std::move(old));
  }

  /// replace() and erase() require the entry to exist.
  void replace(uint32_t hash, Value old_value, Value new_value) {
    table_->values[slot_of(hash, old_value)] = new_value;
  }
  void erase(uint32_t hash, Value value) {
    size_t slot = slot_of(hash, value);
    table_->hashes[slot] = erased;
    --size_;
    // No search needs to step over erased slots at the end of a run. Freeing them makes rebuilds rare.
    while (table_->hashes[slot] == erased && table_->hashes[(slot + 1) & table_->mask] == vacant) {
      table_->hashes[slot] = vacant;
      --table_->used;
      slot = (slot - 1) & table_->mask;
    }
  }

 private:
  static constexpr uint32_t vacant = 0;
  static constexpr uint32_t erased = 1;

  struct Table {
    explicit Table(size_t capacity) : mask(capacity - 1), hashes(capacity), values(capacity) {}

    void insert(uint32_t hash, Value value) {
      size_t slot = hash & mask;
      while (hashes[slot] > erased) slot = (slot + 1) & mask;
      if (hashes[slot] == vacant) ++used;
      values[slot] = value;
      hashes[slot] = hash;
    }

    size_t mask;
    std::vector<std::atomic<uint32_t>> hashes;
    std::vector<std::atomic<Value>> values;
    /// Slots that are not vacant. On its own cache line, since readers keep the fields above cached.
    alignas(64) size_t used = 0;
  };

  size_t slot_of(uint32_t hash, Value value) const {
    size_t slot = hash & table_->mask;
    while (table_->hashes[slot] != hash || table_->values[slot] != value) slot = (slot + 1) & table_->mask;
    return slot;
  }

  void rebuild() {
    auto fresh = std::make_shared<Table>(std::bit_ceil(size_ * 3 / 2 + 16));
    for (size_t slot = 0; table_ && slot <= table_->mask; ++slot) {
      if (table_->hashes[slot] > erased) fresh->insert(table_->hashes[slot], table_->values[slot]);
    }
    published_ = fresh.get();
    reclaimer_.retire(std::exchange(table_, std::move(fresh)));
    reclaimer_.collect();
  }

  std::atomic<const Table*> published_{nullptr};
  alignas(64) Reclaimer& reclaimer_;
  std::shared_ptr<Table> table_;
  size_t size_ = 0;
};

}  // namespace rollcall::zones
