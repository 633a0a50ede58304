#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>

#include <boost/unordered/unordered_flat_set.hpp>

#include "base/limits/client_shares.hpp"
#include "base/net/address.hpp"
#include "base/time.hpp"

namespace rollcall::dns {

/// A key with its hash, which serves to choose a shard and then for each search.
struct CacheKey {
  explicit CacheKey(std::string_view key) : bytes(key), hash(std::hash<std::string_view>()(key)) {}

  std::string_view bytes;
  size_t hash;
};

/// Replies in wire format, bounded in number and in bytes.
///
/// An entry that is past serving, or that nobody has asked for in ten minutes, makes way first. Otherwise the client
/// that holds most gives up its oldest, unless that has been used since it last came up (the second-chance rule).
/// Unlike an exact order of use, that costs a hit no more than setting a few fields.
class CacheStore {
 public:
  struct Entry {
    std::string key;
    std::string message;
    Instant stored;
    uint32_t ttl = 0;
    /// The number of hits in a row that each came within the prefetch gap of the last.
    uint32_t hits = 0;
    Instant last_hit = {};
    /// A refresh is taken to be under way until this time.
    Instant refreshing_until = {};
    /// After a refresh has failed, the next waits until this time.
    Instant recheck_at = {};
    bool used = false;
    /// For a subscribed cache: see InvalidationLog.
    uint64_t sequence = 0;
    /// The client whose query brought it in, and that is charged for it.
    Address owner = {};
    /// The last other client that it served, which takes it over rather than lose it for the owner's sake.
    std::optional<Address> next_owner = {};
    Instant last_served = {};

    void note_served(const Address& client, Instant now) {
      last_served = now;
      if (client != owner) next_owner = client;
    }
  };

  /// Most entries take about 400 bytes. The allowance keeps large replies from multiplying that by two hundred.
  static constexpr size_t bytes_per_entry = 1024;

  /// An entry is of no use once it is `stale_for` past its TTL. Without that, it may be of use at any age.
  explicit CacheStore(size_t capacity, std::optional<Duration> stale_for = {});

  /// Null if there is none. Counts as a use.
  Entry* find(const CacheKey& key);
  /// The key must be absent. Returns how many entries had to go.
  size_t insert(Entry entry);
  void erase(const CacheKey& key);

  size_t size() const { return index_.size(); }
  size_t bytes() const { return bytes_; }

 private:
  struct Slot;
  using Slots = std::list<Slot>;
  using Claims = std::multimap<Instant, Slots::iterator>;
  struct Slot {
    Entry entry;
    size_t hash = 0;
    Claims::iterator claim = {};
  };
  /// With the hash beside it, the index can grow without touching the slots.
  struct Reference {
    size_t hash;
    Slots::iterator slot;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& key) const { return key.hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Reference& a, const Reference& b) const { return a.slot == b.slot; }
    bool operator()(const CacheKey& a, const Reference& b) const {
      return a.hash == b.hash && a.bytes == b.slot->entry.key;
    }
  };

  /// Until then the entry is safe from other clients' floods.
  Instant claim_end(const Entry& entry) const;
  Slots::iterator choose_victim(Instant now);
  void hand_over(Slots::iterator slot, Address next_owner);
  void remove(Slots::iterator slot);
  static void prefetch_victim(const Slots& slots);

  size_t capacity_;
  size_t max_bytes_;
  std::optional<Duration> stale_for_;
  size_t bytes_ = 0;
  /// Newest first. Eviction takes entries from the back.
  std::map<Address, Slots> by_owner_;
  ClientShares shares_;
  /// By claim_end() as it was when last looked at. A hit can only make that later.
  Claims claims_;
  boost::unordered_flat_set<Reference, Hash, Equal> index_;
};

}  // namespace rollcall::dns
