#include "controllers/assist/probes.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "controllers/assist/policy.hpp"
#include "controllers/assist/steps.hpp"

namespace rollcall::controllers::assist {
namespace {

/// Probes repeat this often during a rollout and while they fail, because something is waiting for their result.
constexpr Duration busy_period = 1s;
/// Probes repeat this often at other times. A drain does not wait for a fresh probe, so it may rely on a result that is
/// this old.
constexpr Duration idle_period = 2s;
constexpr Duration failing_before_warning = 30s;

/// Whether the address is loopback or link-local, where the host's own services and cloud metadata are found.
bool is_local_scope(const Address& address) {
  const Address plain = address.unmapped();
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(plain.bytes()[at]); };
  if (plain.is_loopback() || plain.is_unspecified()) return true;
  return plain.is_v4() ? byte(0) == 0 || (byte(0) == 169 && byte(1) == 254)
                       : byte(0) == 0xfe && (byte(1) & 0xc0) == 0x80;
}

std::string why_not_to_call(const Pod& pod, uint16_t port, const Context& context) {
  if (pod.addresses.empty() || pod.phase != Pod::Phase::running) return "it is not running";
  const bool is_simulated = context.may_call_loopback && pod.addresses.front().is_loopback();
  if (std::string cause = why_spec_forbids_call(pod, port); !cause.empty()) return cause;
  return is_local_scope(pod.addresses.front()) && !is_simulated
             ? "assist does not call loopback or link-local addresses"
             : "";
}

bool has_probes(const Unstructured& set) {
  const Field annotations = set.root()["metadata"]["annotations"];
  return annotations["rollcall.dev/leader-probe"].present() || annotations["rollcall.dev/settled-probe"].present();
}

}  // namespace

std::string why_spec_forbids_call(const Pod& pod, uint16_t port) {
  if (pod.is_on_host_network) return "assist does not call pods on the host's network";
  const auto is_it = [&](const watch::Port& each) {
    return each.number == port && each.protocol == watch::Protocol::tcp;
  };
  return std::ranges::any_of(pod.ports, is_it) ? "" : fmt::format("no container declares port {}", port);
}

Call call_to(const Key& key, const Pod& pod, Call::Purpose purpose, const PodUrl& url, const Context& context) {
  return {purpose, url, key, pod.addresses.empty() ? Address() : pod.addresses.front(),
          why_not_to_call(pod, url.port, context)};
}

const Unstructured* probed_set_of(const Key& pod, const ObjectCache& cache) {
  const Owner* owner = cache.meta({Kind::pod, pod})->controller();
  const Unstructured* set =
      owner != nullptr ? cache.unstructured({Kind::stateful_set, {pod.ns, owner->name}}) : nullptr;
  return set != nullptr && set->uid == owner->uid && has_probes(*set) ? set : nullptr;
}

std::vector<Key> probed_pods_of(const Ref& set, const Meta& meta, const ObjectCache& cache) {
  return has_probes(*cache.unstructured(set)) ? cache.owned(Kind::pod, set.key.ns, meta.uid) : std::vector<Key>();
}

void plan_probe(Call::Purpose purpose, const Key& key, const Unstructured& set, const Context& context,
                const ObjectCache& cache, WallTime now, Plan& plan) {
  using enum CallOutcome::Verdict;
  const Policy policy(set.root());
  const Pod& pod = *cache.pod(key);
  const std::optional<PodUrl>& url =
      purpose == Call::Purpose::leader_probe ? policy.leader_probe : policy.settled_probe;
  if (!policy.rolls || !url || !pod.ready || pod.deletion) return;

  Call call = call_to(key, pod, purpose, *url, context);
  if (const History::Response* last = cache.history({Kind::pod, key}).response(purpose, *url)) {
    call.was_unanswered = last->outcome.verdict == unknown;
    const bool is_failing =
        call.was_unanswered || (last->outcome.verdict == no && purpose == Call::Purpose::settled_probe);
    if (is_failing && now - last->since >= failing_before_warning)
      plan.events.push_back(
          {"ProbeFailed", fmt::format("{} of {}: {}", name_of(purpose), key.name, last->outcome.detail), true});
    const bool is_rolling = set.root()["status"]["updatedReplicas"].count() != set.root()["spec"]["replicas"].count(1);
    const WallTime due = last->when + (is_rolling || is_failing ? busy_period : idle_period);
    if (now < due) return plan.wake_at(due);
  }
  plan_call(key, pod, std::move(call), plan);
}

}  // namespace rollcall::controllers::assist
