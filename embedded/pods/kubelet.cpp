#include "embedded/pods/kubelet.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::embedded {
namespace {

/// Long enough for a terminating pod to be seen as such.
constexpr Duration shutdown_time = 100ms;
/// An unready pod is probed this often, whatever its probe's period, so that a program started by hand is noticed at
/// once.
constexpr Duration unready_probe_period = 200ms;

Json ready_condition(bool ready, WallTime now) {
  return Json::array(
      {{{"type", "Ready"}, {"status", ready ? "True" : "False"}, {"lastTransitionTime", format_timestamp(now)}}});
}

/// Counts through 127.1.0.1 to 127.254.255.254, never ending in 0 or 255.
Address loopback_address(uint64_t number) {
  const std::array bytes{char{127}, static_cast<char>(number / 254 / 256 % 254 + 1), static_cast<char>(number / 254),
                         static_cast<char>(number % 254 + 1)};
  return Address::from_bytes({bytes.data(), bytes.size()});
}

/// A pod whose name has no ordinal is treated as the only pod of its own StatefulSet.
watch::Ordinal ordinal_of_pod(const Key& pod) {
  return watch::Ordinal::of(pod.name).value_or(watch::Ordinal{pod.name, 0});
}

Key set_of_pod(const Key& pod) {
  return {pod.ns, std::string(ordinal_of_pod(pod).set)};
}

}  // namespace

Kubelet::Kubelet(Simulation simulation, Prober prober, Api& api, Store& store, Scheduler& scheduler, Log log)
    : simulation_(std::move(simulation)),
      prober_(std::move(prober)),
      api_(api),
      store_(store),
      scheduler_(scheduler),
      log_(std::move(log)),
      watch_(api.watch({.kind = Kind::pod, .unstructured = true}, *this)) {}

void Kubelet::on_change(Change change) {
  // The event may be behind the store, and only what is there now matters.
  const Key& key = change.ref.key;
  const Document object = store_.is_dump(change.ref) ? nullptr : store_.find(change.ref);
  if (const auto known = pods_.find(key);
      known != pods_.end() && (!object || Field(*object)["metadata"]["uid"].text() != known->second.uid)) {
    log_.info("pod {} is gone", key.to_string());
    addresses_.erase(known->second.address);
    pods_.erase(known);
    if (const auto chosen = chosen_leaders_.find(set_of_pod(key));
        chosen != chosen_leaders_.end() && chosen->second == key)
      chosen_leaders_.erase(chosen);
  }
  if (!object) return;
  if (!pods_.contains(key)) start(key, *object);
  if (Field(*object)["metadata"]["deletionTimestamp"].present()) stop(pods_.at(key), *object);
}

Address Kubelet::choose_address(const Key& key) {
  uint64_t number = incarnations_++;
  if (simulation_.probes) {
    // A StatefulSet's pods get consecutive addresses, whose last byte is the ordinal plus one.
    const watch::Ordinal ordinal = ordinal_of_pod(key);
    number = (watch::digest_uid(key.ns + "/" + std::string(ordinal.set)) >> 20) * 254 +
             static_cast<uint64_t>(ordinal.number);
  }
  while (!addresses_.insert(loopback_address(number)).second) ++number;
  return loopback_address(number);
}

void Kubelet::start(const Key& key, const Json& object) {
  if (incarnations_ == 0) log_.info("pods are simulated: no containers run");
  Running& pod =
      pods_.emplace(key, Running{key, Field(object)["metadata"]["uid"].string(), choose_address(key)}).first->second;
  const std::string ip = pod.address.to_string();
  api_.patch({Kind::pod, key}, {{"status",
                                 {{"phase", "Running"},
                                  {"podIP", ip},
                                  {"podIPs", Json::array({{{"ip", ip}}})},
                                  {"startTime", format_timestamp(scheduler_.wall_time())},
                                  {"conditions", ready_condition(false, scheduler_.wall_time())}}}});

  for (const Probe& probe : simulation_.probes ? readiness_probes(Field(object)["spec"]) : std::vector<Probe>()) {
    log_.info("pod {} waits for its probe at {}:{}", key.to_string(), ip, probe.port);
    run_check(pod, pod.checks.emplace_back(Check{probe}), probe.initial_delay);
  }
  if (!pod.checks.empty()) return;
  if (simulation_.probes)
    log_.warning("pod {} has no tcpSocket or httpGet readiness probe, so it just turns ready", key.to_string());
  pod.starting = scheduler_.after(simulation_.startup, [this, &pod] { set_ready(pod, true); });
}

void Kubelet::run_check(Running& pod, Check& check, Duration delay) {
  check.pending = scheduler_.after(delay, [this, &pod, &check] {
    check.pending = prober_(check.probe, pod.address, [this, &pod, &check](bool passed) {
      check.streak = passed == check.passing ? 0 : check.streak + 1;
      if (check.streak >= (passed ? check.probe.successes : check.probe.failures)) {
        check.passing = passed;
        check.streak = 0;
        set_ready(pod,
                  std::all_of(pod.checks.begin(), pod.checks.end(), [](const Check& each) { return each.passing; }));
      }
      run_check(pod, check, check.passing || check.streak > 0 ? check.probe.period : unready_probe_period);
    });
  });
}

void Kubelet::set_ready(Running& pod, bool ready) {
  if (std::exchange(pod.ready, ready) == ready) return;
  log_.info("pod {} is {} at {}", pod.key.to_string(), ready ? "ready" : "not ready", pod.address.to_string());
  api_.patch({Kind::pod, pod.key}, {{"status", {{"conditions", ready_condition(ready, scheduler_.wall_time())}}}});
}

void Kubelet::stop(Running& pod, const Json& object) {
  if (std::exchange(pod.stopping, true)) return;
  log_.info("pod {} is terminating", pod.key.to_string());
  pod.starting.reset();
  const Duration grace = 1s * Field(object)["metadata"]["deletionGracePeriodSeconds"].count();
  pod.ending = scheduler_.after(std::min(std::max(pre_stop_sleep(Field(object)["spec"]), shutdown_time), grace),
                                [this, &pod] { force_delete(pod.key); });
}

Kubelet::Running& Kubelet::find(const Key& key) {
  const auto found = pods_.find(key);
  if (found == pods_.end())
    throw InputError("pod " + key.to_string() + " is not simulated: it has a uid in its file, or is gone");
  return found->second;
}

void Kubelet::force_readiness(const Key& key, bool ready) {
  Running& pod = find(key);
  pod.starting.reset();
  pod.checks.clear();
  set_ready(pod, ready);
}

void Kubelet::lose(const Key& key) {
  force_readiness(key, false);
  Running& pod = find(key);
  pod.stopping = true;
  pod.ending.reset();
  // In a cluster, the eviction and its grace period take over five minutes. The timestamp is in the past to skip that
  // wait.
  api_.patch({Kind::pod, key},
             {{"metadata", {{"deletionTimestamp", format_timestamp(scheduler_.wall_time() - 1min)}}}});
}

void Kubelet::force_delete(const Key& key) {
  const Ref ref{Kind::pod, key};
  const Document object = store_.find(ref);
  if (object && Field(*object)["metadata"]["uid"].text() == find(key).uid) store_.put(ref, nullptr);
}

Kubelet::Running& Kubelet::find_with_simulated_probes(const Key& key) {
  if (simulation_.probes) throw InputError("with --probes, the process at the pod's address answers its probes");
  return find(key);
}

void Kubelet::make_leader(const Key& key) {
  const Running& pod = find_with_simulated_probes(key);
  if (!pod.ready || pod.stopping) throw InputError("pod " + key.to_string() + " is not ready, so it cannot lead");
  chosen_leaders_.insert_or_assign(set_of_pod(key), key);
}

void Kubelet::set_lagging(const Key& key, bool is_lagging) {
  find_with_simulated_probes(key).is_lagging = is_lagging;
}

bool Kubelet::leads(const Key& key) const {
  const auto is_serving = [](const Running& pod) { return pod.ready && !pod.stopping; };
  const Key set = set_of_pod(key);
  if (const auto chosen = chosen_leaders_.find(set);
      chosen != chosen_leaders_.end() && is_serving(pods_.at(chosen->second)))
    return chosen->second == key;
  for (auto other = pods_.lower_bound(set);
       other != pods_.end() && other->first.ns == set.ns && other->first.name.starts_with(set.name); ++other) {
    const watch::Ordinal ordinal = ordinal_of_pod(other->first);
    if (ordinal.set == set.name && ordinal.number < ordinal_of_pod(key).number && is_serving(other->second))
      return false;
  }
  return true;
}

controllers::CallOutcome Kubelet::answer(const controllers::Call& call) const {
  using enum controllers::Call::Purpose;
  using enum controllers::CallOutcome::Verdict;
  const auto pod = pods_.find(call.pod);
  if (pod == pods_.end()) return {unknown, "it is gone"};
  if (call.purpose == leader_probe && !leads(call.pod)) return {no, "a simulated follower"};
  if (call.purpose == settled_probe && pod->second.is_lagging) return {no, "simulated lag"};
  return {yes};
}

}  // namespace rollcall::embedded
