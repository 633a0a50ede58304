#pragma once

#include "zones/answer/cluster_zone.hpp"

namespace rollcall::plugins {

/// What `kubernetes` leaves in Chain::shared for `k8s_external`.
struct LocalClusterZone {
  /// The handler for the cluster's own Services, as opposed to imported ones.
  const zones::ClusterZone* handler = nullptr;
};

}  // namespace rollcall::plugins
