#pragma once

#include <map>
#include <optional>
#include <string_view>

#include <boost/intrusive/list.hpp>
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
/// The first entries to be evicted are those that are too old to serve, or that nobody has asked for in ten minutes.
/// After that, the client with the largest share loses its oldest entry, unless that entry has been used since it was
/// last considered (the second-chance algorithm). Unlike an exact LRU order, this makes a hit cost only a few stores.
class CacheStore {
 public:
  struct Entry {
    /// insert() copies these bytes.
    std::string_view message;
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
    uint64_t valid_at_sequence = 0;
    /// The client whose query added the entry. It counts towards that client's share.
    Address owner = {};
    /// The last other client that the entry was served to. If the owner has to give the entry up, this client takes it
    /// over.
    std::optional<Address> next_owner = {};
    Instant last_served = {};

    void note_served(const Address& client, Instant now) {
      last_served = now;
      if (client != owner) next_owner = client;
    }
  };

  /// The store's limit in bytes is its capacity times this. Most entries take about 400 bytes, but the largest take 64
  /// KiB.
  static constexpr size_t bytes_per_entry = 1024;

  /// An entry is too old to serve once it is `stale_for` past its TTL. Without `stale_for`, it never is.
  explicit CacheStore(size_t capacity, std::optional<Duration> stale_for = {});
  CacheStore(const CacheStore&) = delete;
  CacheStore& operator=(const CacheStore&) = delete;
  ~CacheStore();

  /// Null if there is none. Counts as a use.
  Entry* find(const CacheKey& key);
  /// The key must be absent. Returns how many entries had to go.
  size_t insert(const CacheKey& key, const Entry& entry);
  void erase(const CacheKey& key);

  size_t size() const { return index_.size(); }
  size_t bytes() const { return bytes_; }

 private:
  template <typename Tag>
  using Hook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                                boost::intrusive::link_mode<boost::intrusive::normal_link>>;
  struct ByOwner;
  struct ByProtection;
  /// The bytes of the key and the message follow this in the same allocation. A hit then waits for memory only once,
  /// and so does an eviction.
  struct Slot : Hook<ByOwner>, Hook<ByProtection> {
    /// This is protected_until() as it was last computed. A hit can only make that time later.
    Instant protection;
    size_t hash = 0;
    Entry entry;
    size_t key_size = 0;

    static Slot* make(const CacheKey& key, const Entry& entry);
    static void destroy(Slot* slot) { ::operator delete(slot); }
    std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_size}; }
    size_t weight() const;
    size_t charge() const;
    static void prefetch(const Slot* slot);
  };
  template <typename Tag>
  using Slots =
      boost::intrusive::list<Slot, boost::intrusive::base_hook<Hook<Tag>>, boost::intrusive::constant_time_size<false>>;
  /// The index stores each hash, so that it can grow without reading the entries.
  struct Reference {
    size_t hash;
    Slot* slot;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& key) const { return key.hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Reference& a, const Reference& b) const { return a.slot == b.slot; }
    bool operator()(const CacheKey& a, const Reference& b) const {
      if (a.hash != b.hash) return false;
      Slot::prefetch(b.slot);
      return a.bytes == b.slot->key();
    }
  };

  /// Returns the time until which other clients' floods cannot evict the entry.
  Instant protected_until(const Entry& entry) const;
  void protect(Slot& slot);
  void unprotect(Slot& slot);
  Slot& choose_victim(Instant now);
  void hand_over(Slot& slot, Address next_owner);
  void remove(Slot& slot);

  size_t capacity_;
  size_t max_bytes_;
  std::optional<Duration> stale_for_;
  size_t bytes_ = 0;
  /// Newest first. Eviction takes entries from the back.
  std::map<Address, Slots<ByOwner>> by_owner_;
  ClientShares shares_;
  /// Entries whose protection ends in the same second share a list, so that most need no node in the tree.
  std::map<Instant, Slots<ByProtection>> by_protection_;
  /// This owns the slots.
  boost::unordered_flat_set<Reference, Hash, Equal> index_;
};

}  // namespace rollcall::dns
