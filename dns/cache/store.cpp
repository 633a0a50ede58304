#include "dns/cache/store.hpp"

#include "dns/wire/protocol.hpp"

namespace rollcall::dns {
namespace {

size_t weight_of(const CacheStore::Entry& entry) {
  constexpr size_t node_overhead = 96;
  return sizeof entry + node_overhead + entry.key.size() + entry.message.size();
}

}  // namespace

CacheStore::CacheStore(size_t capacity)
    : capacity_(capacity), max_bytes_(std::max(capacity * bytes_per_entry, 2 * max_message_size)) {}

CacheStore::Entry* CacheStore::find(std::string_view key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return &entries_.front();
}

size_t CacheStore::insert(Entry entry) {
  bytes_ += weight_of(entry);
  entries_.push_front(std::move(entry));
  index_.emplace(entries_.front().key, entries_.begin());
  size_t evicted = 0;
  for (; index_.size() > capacity_ || bytes_ > max_bytes_; ++evicted) erase(entries_.back().key);
  return evicted;
}

void CacheStore::erase(std::string_view key) {
  if (const auto node = index_.extract(key)) {
    bytes_ -= weight_of(*node.mapped());
    entries_.erase(node.mapped());
  }
}

}  // namespace rollcall::dns
