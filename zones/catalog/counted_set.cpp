#include "zones/catalog/counted_set.hpp"

namespace rollcall::zones {

CountedSet::~CountedSet() {
  index_.for_each([](Entry* entry) { const std::unique_ptr<Entry> owner(entry); });
}

CountedSet::Entry* CountedSet::find(std::string_view key) const {
  return index_.find(hash_of(key), [&](const Entry* entry) { return entry->key == key; });
}

bool CountedSet::add(std::string_view key) {
  if (Entry* entry = find(key)) {
    ++entry->count;
    return false;
  }
  index_.insert(hash_of(key), std::make_unique<Entry>(Entry{std::string(key), 1}).release());
  return true;
}

bool CountedSet::remove(std::string_view key) {
  Entry* entry = find(key);
  if (--entry->count > 0) return false;
  index_.erase(hash_of(key), entry);
  reclaimer_.retire(std::unique_ptr<Entry>(entry));
  return true;
}

}  // namespace rollcall::zones
