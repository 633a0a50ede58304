#include "dns/cache/store.hpp"

#include <utility>

namespace rollcall::dns {
namespace {

size_t weight_of(const CacheStore::Entry& entry) {
  constexpr size_t node_overhead = 96;
  return sizeof entry + node_overhead + entry.key.size() + entry.message.size();
}

}  // namespace

CacheStore::CacheStore(size_t capacity) : capacity_(capacity), max_bytes_(capacity * bytes_per_entry) {}

CacheStore::Entry* CacheStore::find(std::string_view key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  found->second->used = true;
  return &*found->second;
}

size_t CacheStore::insert(Entry entry) {
  bytes_ += weight_of(entry);
  size_t evicted = 0;
  for (; !entries_.empty() && (index_.size() >= capacity_ || bytes_ > max_bytes_); ++evicted) evict();
  entries_.push_front(std::move(entry));
  index_.emplace(entries_.front().key, entries_.begin());
  return evicted;
}

void CacheStore::evict() {
  while (std::exchange(entries_.back().used, false)) entries_.splice(entries_.begin(), entries_, --entries_.end());
  erase(entries_.back().key);
}

void CacheStore::erase(std::string_view key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return;
  const auto entry = found->second;
  index_.erase(found);
  bytes_ -= weight_of(*entry);
  entries_.erase(entry);
}

}  // namespace rollcall::dns
