#pragma once

#include <map>

#include "embedded/manifests/manifest.hpp"

namespace rollcall::embedded {

using ManifestSet = std::map<Ref, Manifest>;

/// Gives cluster IPs to the Services that name none, from 10.96.0.0/12 and fd00:96::/108.
/// An address follows from the Service's name, so it survives restarts as well as edits.
class ClusterIps {
 public:
  /// Completes the Services in `manifests`. Throws InputError if two of them name the same address.
  void assign(ManifestSet& manifests);

 private:
  /// Keyed by the Service, and by whether the address is IPv4.
  std::map<std::pair<Key, bool>, Address> allocated_;
};

}  // namespace rollcall::embedded
