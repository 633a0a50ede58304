#pragma once

#include <string>

#include "controllers/api_types.hpp"

namespace rollcall::controllers {

/// When a terminating pod counts as stuck. A live kubelet needs a little longer than the grace period to remove it.
inline WallTime termination_overdue_at(const Pod& pod) {
  return pod.deletion.value_or(WallTime()) + 5s;
}

/// What a terminating pod is waiting for, worded to follow "waiting for".
inline std::string describe_termination(const std::string& name, const Pod& pod, WallTime now) {
  if (now < termination_overdue_at(pod)) return name + " to terminate";
  return name +
         " to terminate, but it is past its grace period, as on a dead node. Make sure that the node is off, "
         "and only then force-delete the pod, or two copies of it may run";
}

}  // namespace rollcall::controllers
