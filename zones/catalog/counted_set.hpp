#pragma once

#include <string>

#include "zones/catalog/hash_index.hpp"

namespace rollcall::zones {

/// A reference-counted set of byte strings: a string stays until it has been removed as often as it was added. One
/// thread writes. Other threads may search without locking while they hold a pin on the Reclaimer.
class CountedSet {
 public:
  explicit CountedSet(Reclaimer& reclaimer) : reclaimer_(reclaimer), index_(reclaimer) {}
  CountedSet(const CountedSet&) = delete;
  CountedSet& operator=(const CountedSet&) = delete;
  ~CountedSet();

  bool contains(std::string_view key) const { return find(key) != nullptr; }
  /// add() and remove() return whether the set changed.
  bool add(std::string_view key);
  bool remove(std::string_view key);

 private:
  struct Entry {
    const std::string key;
    /// Only the writer uses this.
    size_t count;
  };

  Entry* find(std::string_view key) const;

  Reclaimer& reclaimer_;
  /// Owns the entries.
  HashIndex<Entry*> index_;
};

}  // namespace rollcall::zones
