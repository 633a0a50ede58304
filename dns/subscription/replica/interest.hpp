#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "base/limits/client_shares.hpp"
#include "dns/pipeline/validity.hpp"

namespace rollcall::dns {

/// Records which subscribers have cached replies with each tag. An invalidation goes only to those subscribers, and
/// only once, until they ask again.
class Interest {
 public:
  /// A subscriber's number. Numbers are reused without cleaning the table, which at worst sends a new subscriber an
  /// invalidation that it does not need.
  using Slot = uint16_t;

  Interest(size_t max_tags, size_t max_pairs) : max_tags_(max_tags), max_pairs_(max_pairs) {}

  /// A new tag is charged to `client`, whose query led to it.
  void add(Tag tag, Slot slot, const Address& client) {
    const auto [holders, is_new] = holders_.try_emplace(tag, Holders{client});
    if (is_new) shares_.add(client, 1);
    std::vector<Slot>& slots = holders->second.slots;
    const auto place = std::ranges::lower_bound(slots, slot);
    if (place != slots.end() && *place == slot) return;
    slots.insert(place, slot);
    ++pairs_;
  }

  std::vector<Slot> take(Tag tag) {
    auto node = holders_.extract(tag);
    if (!node) return {};
    shares_.remove(node.mapped().client, 1);
    pairs_ -= node.mapped().slots.size();
    return std::move(node.mapped().slots);
  }

  void clear() {
    holders_.clear();
    shares_ = {};
    pairs_ = 0;
  }

  /// Whether `client` has filled the table, and these tags would push out others.
  bool is_flooding(const Address& client, const Validity& validity) const {
    return holders_.size() >= max_tags_ && is_heavy(shares_.of(client)) &&
           std::ranges::any_of(validity.tags, [&](Tag tag) { return !holders_.contains(tag); });
  }

  /// While the table is over its limits, returns a tag to invalidate early, preferably one of a client that floods.
  /// Tags are hashes, so the tag that follows `random` is a fair draw.
  std::optional<Tag> excess(Tag random) const {
    if (holders_.size() <= max_tags_ && pairs_ <= max_pairs_) return std::nullopt;
    auto next = holders_.lower_bound(random);
    for (size_t tries = is_heavy(shares_.largest()) ? 32 * heavy_part : 0;; --tries, ++next) {
      if (next == holders_.end()) next = holders_.begin();
      if (tries == 0 || next->second.client == shares_.heaviest()) return next->first;
    }
  }

 private:
  struct Holders {
    Address client;
    std::vector<Slot> slots = {};
  };

  /// A client counts as flooding only if it has added more than one in this many of the tags. Tags outlive the pods
  /// that asked for them, so the client with the most may be no more than the only one still running.
  static constexpr size_t heavy_part = 32;
  bool is_heavy(size_t share) const { return share > max_tags_ / heavy_part; }

  size_t max_tags_;
  size_t max_pairs_;
  std::map<Tag, Holders> holders_;
  ClientShares shares_;
  size_t pairs_ = 0;
};

}  // namespace rollcall::dns
