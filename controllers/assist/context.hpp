#pragma once

#include <functional>
#include <string>

#include "controllers/assist/name_lifetimes.hpp"

namespace rollcall::controllers::assist {

/// Assist's settings, and what it knows apart from the cluster's objects.
struct Context {
  /// A reference, because a reload may change the TTLs.
  const NameLifetimes& lifetimes;
  /// Set for the embedded cluster, whose pods are on loopback. In a real cluster, loopback would be assist's own pod.
  bool may_call_loopback = false;
  bool only_observes = false;
  /// Returns false while another Rollcall installation holds the namespace's Lease.
  std::function<bool(const std::string& ns)> may_act_in = [](const std::string&) { return true; };
};

}  // namespace rollcall::controllers::assist
