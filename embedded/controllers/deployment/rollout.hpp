#pragma once

#include "controllers/plan.hpp"
#include "embedded/controllers/controllers.hpp"

namespace rollcall::embedded {

namespace annotation {
constexpr std::string_view revision = "deployment.kubernetes.io/revision";
/// These record the Deployment's replicas, and its replicas plus surge, when the ReplicaSet was last scaled.
constexpr std::string_view desired_replicas = "deployment.kubernetes.io/desired-replicas";
constexpr std::string_view max_replicas = "deployment.kubernetes.io/max-replicas";
}  // namespace annotation

constexpr std::string_view template_hash_label = "pod-template-hash";

/// A Deployment and its ReplicaSets, reduced to the numbers that a rollout needs.
struct Rollout {
  struct Set {
    Key key;
    const Unstructured* object;
    int revision;
    int desired_when_scaled;
    int max_when_scaled;
    /// `replicas` is the size that was observed, and `wanted` the size that is planned.
    int replicas;
    int wanted;
    /// `current`, `ready` and `available` are the pod counts in the ReplicaSet's status.
    int current;
    int ready;
    int available;
    bool is_new;
  };

  Rollout(const Unstructured& source, const std::vector<Key>& owned, const ObjectCache& cache);

  /// The ReplicaSet that has the Deployment's template, or null.
  const Set* new_set() const;
  int total(int Set::*count) const;
  int highest_old_revision() const;
  bool is_complete() const;

  const Unstructured& deployment;
  Field spec;
  int replicas;
  bool rolling;
  bool paused;
  int max_surge = 0;
  int max_unavailable = 0;
  /// Oldest first.
  std::vector<Set> sets;
};

/// Sets each ReplicaSet's `wanted` to its next size. Returns false if the rollout must not advance, because the
/// Deployment is paused or was just scaled.
bool choose_sizes(Rollout& rollout, bool old_pods_remain);
/// The size that a new ReplicaSet starts with, or nothing while it must not be created.
std::optional<int> first_size(const Rollout& rollout, bool old_pods_remain);

/// The Deployment's status. `plan` is told to wake at the progress deadline.
Json status_of(const Rollout& rollout, WallTime now, Plan& plan);

}  // namespace rollcall::embedded
