#pragma once

#include <string>
#include <string_view>

#include "base/address.hpp"

namespace rollcall::watch {

/// Stands for a UID where many are kept. It is the same in every build, since it is saved. 0 is no UID.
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
};

/// Endpoints are most of a cluster's objects, so they are packed: about 30 bytes each instead of 130.
///
///     flags | address (4 or 16) | uid (8, if any) | size, hostname | size, pod name (unless it is the hostname)
///           | size, locality (if any)
class EndpointList {
 public:
  class Iterator {
   public:
    explicit Iterator(std::string_view packed) : rest_(packed) { ++*this; }
    const Endpoint& operator*() const { return current_; }
    Iterator& operator++();
    bool operator!=(std::default_sentinel_t /*end*/) const { return !ended_; }

   private:
    std::string_view take(size_t size);
    std::string_view take_text();

    std::string_view rest_;
    Endpoint current_;
    bool ended_ = false;
  };

  /// Names are cut to 255 bytes, which is more than the API allows.
  void push_back(const Endpoint& endpoint);
  void shrink_to_fit() { packed_.shrink_to_fit(); }

  Iterator begin() const { return Iterator(packed_); }
  static std::default_sentinel_t end() { return {}; }

  friend bool operator==(const EndpointList&, const EndpointList&) = default;

 private:
  std::string packed_;
};

}  // namespace rollcall::watch
