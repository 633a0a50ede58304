#pragma once

#include "controllers/assist/context.hpp"
#include "controllers/plan.hpp"

namespace rollcall::controllers::assist {

/// Whoever writes the annotation can send requests from assist's position in the network. So the call is forbidden,
/// with the reason in `Call::fault`, unless it goes to a running pod's own address, on a port that the pod declares.
Call call_to(const Key& key, const Pod& pod, Call::Purpose purpose, const PodUrl& url, const Context& context);

/// The checks of call_to() that need only the pod's spec. Returns why the call is forbidden, or "".
std::string why_spec_forbids_call(const Pod& pod, uint16_t port);

/// The pod's StatefulSet if that has probe annotations, or else null.
const Unstructured* probed_set_of(const Key& pod, const ObjectCache& cache);
std::vector<Key> probed_pods_of(const Ref& set, const Meta& meta, const ObjectCache& cache);

/// Plans one of a member's probes, if it is due.
void plan_probe(Call::Purpose purpose, const Key& key, const Unstructured& set, const Context& context,
                const ObjectCache& cache, WallTime now, Plan& plan);

}  // namespace rollcall::controllers::assist
