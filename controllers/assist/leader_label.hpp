#pragma once

#include "controllers/assist/policy.hpp"
#include "controllers/plan.hpp"

namespace rollcall::controllers::assist {

constexpr std::string_view leader_label = "rollcall.dev/leader";

/// Why the pod lacks the label although it leads, or has it although it does not. Empty unless the API server refused
/// the change.
std::string why_label_is_wrong(const Key& key, const Policy& policy, const ObjectCache& cache);

/// Keeps `rollcall.dev/leader: "true"` on the one pod of a StatefulSet that passes `leader-probe`, so that a Service
/// can select the database's primary.
class LeaderLabel {
 public:
  /// `changed` has the objects that have changed since the last call.
  void plan(const Ref& ref, const std::set<Ref>& changed, const ObjectCache& cache, WallTime now, Plan& plan);

 private:
  std::string set_uid_;
  /// The pods that have the label or pass the probe. A pass looks only at these and at the pods that have changed.
  std::set<Key> candidates_;
};

}  // namespace rollcall::controllers::assist
