#pragma once

#include <string>
#include <string_view>

#include "base/net/address.hpp"

namespace rollcall::watch {

/// A hash that replaces a UID where many are kept. It is saved to disk, so it must be the same in every build. 0 means
/// no UID.
using UidDigest = uint64_t;
UidDigest digest_uid(std::string_view uid);

/// One address of one endpoint.
struct Endpoint {
  Address address;
  bool ready = true;
  std::string_view hostname = {};
  /// From its `targetRef`.
  std::string_view pod_name = {};
  UidDigest pod_uid = 0;
  bool terminating = false;
  /// Its topology zone, or in an imported slice its cluster.
  std::string_view locality = {};
  /// Distinguishes the target from a Pod of the same name in the slice's namespace; see scope_of_target().
  std::string_view pod_scope = {};
};

/// Empty for a Pod in the slice's own namespace, `NAMESPACE` for another Pod, and `KIND/NAMESPACE` for anything else.
std::string scope_of_target(std::string_view kind, std::string_view ns, std::string_view slice_ns);

/// Endpoints are most of a cluster's objects, so they are packed: about 20 bytes each instead of 130.
///
///     flags | address (4 or 16) | uid (8, if any) | hostname | pod name (unless it is the hostname) |
///     locality (if any) | scope (if any)
///
/// The pods of a slice mostly differ in the ends of their names. So a name is stored as the number of bytes that it
/// shares with the first endpoint's, and the rest.
class EndpointList {
 public:
  /// This is more than the API allows. Longer names are truncated.
  static constexpr size_t max_name_size = 255;

  /// An endpoint's names are valid only until the iterator advances.
  class Iterator {
   public:
    explicit Iterator(std::string_view packed) : rest_(packed) { ++*this; }
    Iterator(const Iterator&) = delete;
    Iterator& operator=(const Iterator&) = delete;
    ~Iterator() = default;

    const Endpoint& operator*() const { return current_; }
    Iterator& operator++();
    bool operator!=(std::default_sentinel_t /*end*/) const { return !ended_; }

   private:
    friend class EndpointList;
    using NameBuffer = std::array<char, max_name_size>;

    std::string_view take(size_t size);
    std::string_view take_text();
    std::string_view take_name(NameBuffer& buffer);

    std::string_view rest_;
    std::optional<std::string_view> first_name_;
    NameBuffer hostname_;
    NameBuffer pod_name_;
    Endpoint current_;
    bool ended_ = false;
  };

  void push_back(const Endpoint& endpoint);
  void shrink_to_fit() { packed_.shrink_to_fit(); }

  Iterator begin() const { return Iterator(packed_); }
  static std::default_sentinel_t end() { return {}; }

  friend bool operator==(const EndpointList&, const EndpointList&) = default;

 private:
  std::string packed_;
};

}  // namespace rollcall::watch
