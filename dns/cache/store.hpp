#pragma once

#include <list>
#include <string>
#include <unordered_map>

#include "base/time.hpp"

namespace rollcall::dns {

/// Replies in wire format, bounded in number and in bytes. The least recently used make way.
class CacheStore {
 public:
  struct Entry {
    std::string key;
    std::string message;
    Instant stored;
    uint32_t ttl = 0;
    /// Hits in a row, none far from the one before.
    uint32_t hits = 0;
    Instant last_hit = {};
    /// Until then a refresh is under way.
    Instant refreshing_until = {};
  };

  /// Most entries take about 300 bytes. The allowance keeps large replies from multiplying that by two hundred.
  static constexpr size_t bytes_per_entry = 1024;

  explicit CacheStore(size_t capacity);

  /// Null if there is none. Counts as a use.
  Entry* find(std::string_view key);
  /// The key must be absent. Returns how many entries had to go.
  size_t insert(Entry entry);
  void erase(std::string_view key);

  size_t size() const { return index_.size(); }
  size_t bytes() const { return bytes_; }

 private:
  size_t capacity_;
  size_t max_bytes_;
  size_t bytes_ = 0;
  /// The most recently used first.
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
};

}  // namespace rollcall::dns
