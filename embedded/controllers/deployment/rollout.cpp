#include "embedded/controllers/deployment/rollout.hpp"

#include <numeric>

#include "base/text.hpp"

namespace rollcall::embedded {
namespace {

Json without_hash(Json pod_template) {
  Json& labels = pod_template["metadata"]["labels"];
  if (labels.is_object()) labels.erase(template_hash_label);
  return pod_template;
}

}  // namespace

Rollout::Rollout(const Unstructured& source, const std::vector<Key>& owned, const ObjectCache& cache)
    : deployment(source),
      spec(source.root()["spec"]),
      replicas(spec["replicas"].count(1)),
      rolling(spec["strategy"]["type"].text() != "Recreate"),
      paused(spec["paused"].flag()) {
  if (rolling) {
    // More surge than this can never be used, and might overflow a sum.
    max_surge =
        std::min(controllers::scaled_count(spec["strategy"]["rollingUpdate"]["maxSurge"], replicas, true, 0), 1 << 20);
    max_unavailable =
        controllers::scaled_count(spec["strategy"]["rollingUpdate"]["maxUnavailable"], replicas, false, 0);
    // If both limits round to 0, one pod may be unavailable, or else the rollout could never advance.
    max_unavailable = std::min(max_surge == 0 ? std::max(max_unavailable, 1) : max_unavailable, replicas);
  }

  for (const Key& key : owned) {
    const Unstructured* object = cache.unstructured({Kind::replica_set, key});
    const Field root = object->root();
    const auto noted = [&](std::string_view name, int fallback) {
      return parse_integer<int>(root["metadata"]["annotations"][name].text()).value_or(fallback);
    };
    const int size = root["spec"]["replicas"].count();
    const Field status = root["status"];
    sets.push_back({key, object, noted(annotation::revision, 0), noted(annotation::desired_replicas, replicas),
                    noted(annotation::max_replicas, 0), size, size, status["replicas"].count(),
                    status["readyReplicas"].count(), status["availableReplicas"].count(), false});
  }
  std::sort(sets.begin(), sets.end(), [](const Set& a, const Set& b) {
    return std::tie(a.object->created, a.revision) < std::tie(b.object->created, b.revision);
  });

  const Json wanted = without_hash(spec["template"].json());
  const auto same = std::find_if(sets.begin(), sets.end(), [&](const Set& set) {
    return without_hash(set.object->root()["spec"]["template"].json()) == wanted;
  });
  if (same != sets.end()) same->is_new = true;
}

const Rollout::Set* Rollout::new_set() const {
  const auto found = std::find_if(sets.begin(), sets.end(), [](const Set& set) { return set.is_new; });
  return found == sets.end() ? nullptr : &*found;
}

int Rollout::total(int Set::*count) const {
  return std::accumulate(sets.begin(), sets.end(), 0, [&](int sum, const Set& set) { return sum + set.*count; });
}

int Rollout::highest_old_revision() const {
  return std::accumulate(sets.begin(), sets.end(), 0,
                         [](int most, const Set& set) { return set.is_new ? most : std::max(most, set.revision); });
}

bool Rollout::is_complete() const {
  return new_set() != nullptr && new_set()->current == replicas && total(&Set::current) == replicas &&
         total(&Set::available) == replicas;
}

}  // namespace rollcall::embedded
