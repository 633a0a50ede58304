#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include <boost/container/static_vector.hpp>

#include "base/net/address.hpp"

// What a cluster DNS server tells a subscribed node cache about a reply: which clients it applies to, how long it is
// valid, and which changes invalidate it.

namespace rollcall::dns {

/// Identifies something that replies depend on, such as a Service. It is a hash, and a collision only causes an
/// unnecessary invalidation.
using Tag = uint32_t;

/// `kind` keeps equal keys of different kinds from getting the same tag.
inline Tag make_tag(char kind, std::string_view key = {}) {
  return static_cast<Tag>(std::hash<std::string_view>()(key)) ^ static_cast<Tag>(kind) * 0x9e3779b1;
}

/// Returns the tag for everything that is known about the client at this address, such as its namespace.
inline Tag client_tag(const Address& address) {
  return make_tag('c', address.bytes());
}

/// Handlers fill this in as they answer. A reply is valid until one of its tags is invalidated.
struct Validity {
  /// Which queries may share the reply. Like the scope of RFC 7871, it narrows as handlers read details of the client.
  enum class Scope : uint8_t { everyone, client, this_query };
  static constexpr size_t max_tags = 32;

  Scope scope = Scope::everyone;
  /// The reply's lifetime in seconds. It is set if the reply depends on something whose changes are not reported, such
  /// as an upstream.
  std::optional<uint32_t> max_age = {};
  /// True if the cache must shuffle the addresses for each client.
  bool is_shuffled = false;
  /// True if a later pod with the client's address must not get the reply. It is therefore never served stale.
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

/// The tags whose replies are no longer valid.
struct Invalidation {
  /// With more tags than this, everything is invalidated instead.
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
