#include "server/cluster/pod_arbiter.hpp"

namespace rollcall::cluster {

std::vector<watch::Change> PodArbiter::admit(watch::Change change, bool is_from_job_watch,
                                             const zones::JoinedObjects& objects) {
  const watch::Key key = change.ref.key;
  const auto* owner = objects.owner_of_member(key);
  if (owner != nullptr &&
      owner->second.inputs.members->labels_of(key.name).find(watch::label::pod_name).has_value() == is_from_job_watch) {
    waiting_.erase(key);
    if (!change.is_deletion()) waiting_.emplace(key, std::move(change));
    return {};
  }
  const auto* pod = std::get_if<watch::Pod>(&change.object);
  const bool lets_go = pod == nullptr || !watch::is_covered(*pod, watch::PodRecords::on);
  std::vector<watch::Change> changes;
  changes.push_back(std::move(change));
  if (!lets_go) return changes;
  if (const auto next = waiting_.extract(key)) changes.push_back(std::move(next.mapped()));
  return changes;
}

}  // namespace rollcall::cluster
