#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include <boost/container/static_vector.hpp>

#include "base/net/address.hpp"

// What a server tells a subscribed cache: how long and for whom a reply holds, and when it no longer does.

namespace rollcall::dns {

/// Stands for something that replies depend on, such as a Service. It is a hash, and a collision only costs a query.
using Tag = uint32_t;

/// `kind` keeps different kinds of key apart.
inline Tag make_tag(char kind, std::string_view key = {}) {
  return static_cast<Tag>(std::hash<std::string_view>()(key)) ^ static_cast<Tag>(kind) * 0x9e3779b1;
}

/// For whatever is known of the client at this address.
inline Tag client_tag(const Address& address) {
  return make_tag('c', address.bytes());
}

/// Handlers fill this in as they answer. A reply holds until one of its tags is invalidated.
struct Validity {
  /// As in RFC 7871, it is as wide as what the handlers looked at allows.
  enum class Scope : uint8_t { everyone, client, this_query };
  static constexpr size_t max_tags = 32;

  Scope scope = Scope::everyone;
  /// In seconds. Set if a part comes from an upstream, whose changes nobody reports.
  std::optional<uint32_t> max_age = {};
  /// Each client would get the addresses in another order.
  bool is_shuffled = false;
  /// The next holder of the client's address must not get it. So it is never served stale.
  bool is_private = false;
  boost::container::static_vector<Tag, max_tags> tags = {};

  void narrow(Scope to) { scope = std::max(scope, to); }
  void limit_age(uint32_t seconds) { max_age = std::min(max_age.value_or(seconds), seconds); }

  void depend_on(Tag tag) {
    if (std::ranges::count(tags, tag) > 0) return;
    if (tags.size() == max_tags) return limit_age(0);
    tags.push_back(tag);
  }
};

/// The tags whose replies no longer hold.
struct Invalidation {
  /// Beyond this many, everything is invalid.
  static constexpr size_t max_tags = 65536;

  bool is_total = false;
  std::vector<Tag> tags = {};

  static Invalidation total() { return {true}; }
  bool empty() const { return !is_total && tags.empty(); }

  void add(Tag tag, size_t limit = max_tags) {
    if (tags.size() >= limit) *this = total();
    if (!is_total) tags.push_back(tag);
  }
};

}  // namespace rollcall::dns
