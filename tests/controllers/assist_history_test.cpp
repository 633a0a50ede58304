#include "base/os/environment.hpp"
#include "base/text.hpp"
#include "support/assisted_cluster.hpp"

using namespace rollcall;
using namespace rollcall::test;
using namespace rollcall::watch;

namespace {

/// Two sets through a random history. Every eviction, by assist or by a drain, is checked against the truth and not
/// against assist's view.
class AssistedHistory : AssistedCluster {
 public:
  /// Pods take longer to start than watches lag, as in a cluster.
  explicit AssistedHistory(uint64_t seed) : AssistedCluster(seed, 4s) {
    for (const std::string& name : names_) {
      add_set(name, 4, random.below(2) == 0 ? "Parallel" : "OrderedReady");
      if (is_group_) annotate(name, "rollout-group", "all");
      if (is_group_) annotate(name, "leader-probe", "http://:80/leader");
      annotate(name, "max-unavailable", std::to_string(allowance_));
      annotate(name, "settled-probe", "http://:80/settled");
      if (random.below(2) == 0) annotate(name, "before-evict", "http://:80/leave");
    }
    leader = "a-1";
    scheduler.advance(10s);
    view.faulty = true;
    on_eviction = [this](const std::string& name, const Pod& before) { check_eviction(name, before); };
    view.on_request = [this, check = view.on_request](const ApiRequest& request) {
      check(request);
      note_exemption(request);
      // Assist is killed before this request arrives, or before its reply does, or just afterwards.
      if (is_doomed_ && random.below(4) == 0) {
        is_doomed_ = false;
        killing_ = scheduler.after(random.between(0s, 40ms), [this] { kill_assist(); });
      }
    };
  }

  /// How many evictions were compared with a plain budget while assist was stopped.
  int compared = 0;

  /// Returns how many evictions were checked while assist ran.
  int play() {
    for (int step = 0; step < 25; ++step) {
      disturb();
      if (!killed_at_ && scheduler.now() > started_at_ + 30s && random.below(4) == 0) is_doomed_ = true;
      for (size_t turns = random.below(8); turns > 0; --turns) {
        note_excuses();
        scheduler.advance(random.between(0s, 8s));
        note_excuses();
        if (random.below(3) == 0) drain(any_pod());
      }
      if (killed_at_) drain_without_assist();
    }
    end_faults();
    for (const std::string& name : names_) push(name, "last");
    const auto is_complete = [&](const std::string& name) { return progress(name).state == Progress::State::complete; };
    for (int minutes = 0; minutes == 0 || (minutes < 15 && !std::ranges::all_of(names_, is_complete)); ++minutes)
      scheduler.advance(1min);
    for (const std::string& name : names_) {
      INFO(progress(name).waiting_for);
      CHECK(progress(name).state == Progress::State::complete);
      CHECK(count_out_of_reach(name) == 0);
    }
    for (const auto& [key, object] : store.all(Kind::pod)) CHECK(image_of(key.name) == "last");
    return checked_;
  }

 private:
  std::string any_pod() { return names_.at(random.below(2)) + "-" + std::to_string(random.below(4)); }
  std::string image_of(const std::string& name) const { return at(pod(name), "/spec/containers/0/image"); }

  void kill_assist() {
    note_excuses();
    assist.reset();
    killed_at_ = scheduler.now();
  }

  void revive_assist() {
    is_doomed_ = false;
    killing_.reset();
    if (std::exchange(killed_at_, std::nullopt)) disturbed_ = scheduler.now();
    started_at_ = scheduler.now();
    restart_assist();
  }

  /// Lets the last replacement turn ready, and then crashes pods while drains try every pod.
  void drain_without_assist() {
    for (int round = 0; round < 3; ++round) {
      scheduler.advance(random.between(0s, 8s));
      if (const Key key{"n", any_pod()}; store.find(pod(key.name))) kubelet.force_readiness(key, false);
      for (int tries = 0; tries < 12; ++tries) drain(any_pod());
      scheduler.advance(1s);
      recover();
    }
    if (random.below(2) == 0) revive_assist();
  }

  /// I8 makes an exception for ordinals that were lagging when assist stopped, or have been added since.
  void note_excuses() {
    for (const std::string& name : names_) {
      for (int ordinal = 0; ordinal < 5; ++ordinal) {
        const std::string member = name + "-" + std::to_string(ordinal);
        const bool is_lagging = !killed_at_ && (lagging.contains(member) || silent.contains(member));
        if (is_lagging || ordinal >= at(set(name), "/spec/replicas")) excused_at_[member] = scheduler.now();
      }
    }
  }

  /// A group's rollout takes a further pod of one StatefulSet by leaving it out of the guard for a moment.
  void note_exemption(const ApiRequest& request) {
    if (request.ref.kind != Kind::disruption_budget || !request.body || request.body->at("spec").size() > 1) return;
    const Json::json_pointer values("/spec/selector/matchExpressions/0/values");
    const std::set<std::string> kept = request.body->at(values);
    for (const std::string name : at(request.ref, values.to_string())) {
      if (!kept.contains(name)) excused_at_[name] = scheduler.now();
    }
  }

  bool is_excused(const std::string& member) const {
    return excused_at_.contains(member) && excused_at_.at(member) + 15s >= killed_at_;
  }

  /// The oracle is a budget with `maxUnavailable` and `AlwaysAllow`, over the StatefulSet or over its whole group.
  void compare_with_plain_budget(const std::string& evicted_name, const Pod& before) {
    if (!before.ready || is_excused(evicted_name)) return;
    int down = 0;
    for (const std::string& name : names_) {
      if (!is_group_ && !evicted_name.starts_with(name)) continue;
      for (int ordinal = 0; ordinal < at(set(name), "/spec/replicas"); ++ordinal) {
        const std::string member = name + "-" + std::to_string(ordinal);
        const Document object = store.find(pod(member));
        const Pod state = object ? pod_from_json(*object) : Pod();
        down += (state.ready && !state.deletion) || is_excused(member) ? 0 : 1;
      }
    }
    ++compared;
    INFO(evicted_name << " was evicted while assist was stopped");
    REQUIRE(down <= (is_group_ ? 1 : allowance_));
  }

  void disturb() {
    const std::string& name = names_.at(random.below(2));
    const size_t choice = random.below(20);
    if (choice < 5) return push(name, choice == 0 ? "bad" : std::to_string(random.below(3)));
    if (choice == 5) return push(name, "first");
    if (choice == 6) return annotate(name, "paused", random.below(2) == 0 ? "true" : "false");
    if (choice == 7) leader = any_pod();
    if (choice == 8) refusing = {any_pod()};
    if (choice == 9) revive_assist();
    if (choice < 10) return;

    disturbed_ = scheduler.now();
    const Key key{"n", any_pod()};
    if (choice == 10) api.patch(set(name), {{"spec", {{"replicas", 2 + random.below(4)}}}});
    if (choice == 11) lagging.insert(key.name);
    if (choice == 12) silent.insert(key.name);
    if (choice == 13 && store.find(pod(key.name))) kubelet.lose(key);
    if (choice == 14 && store.find(pod(key.name))) kubelet.force_readiness(key, false);
    if (choice >= 15) recover();
  }

  /// Members of a bad image stay broken, for assist to deal with.
  void recover() {
    lagging = silent = refusing = {};
    for (const auto& [key, object] : embedded::Store::Objects(store.all(Kind::pod))) {
      const Pod state = pod_from_json(*object.get());
      if (state.addresses.empty()) continue;
      if (state.deletion) {
        kubelet.force_delete(key);
      } else if (image_of(key.name) != "bad") {
        kubelet.force_readiness(key, true);
      }
    }
  }

  void end_faults() {
    if (killed_at_ || is_doomed_ || killing_) revive_assist();
    view.faulty = false;
    disturbed_ = scheduler.now();
    leader = "a-0";
    recover();
    for (const std::string& name : names_) annotate(name, "paused", nullptr);
  }

  /// Down, lagging, or with an old address or a denial that a cache may still hold (I6).
  bool is_in_reach(const std::string& name, const Pod& state) const {
    return state.ready && !state.deletion && ready_since.contains(state.uid) && !lagging.contains(name) &&
           !silent.contains(name) && scheduler.now() >= started.at(state.uid) + lifetimes.address &&
           scheduler.now() >= ready_since.at(state.uid) + lifetimes.denial;
  }

  int count_out_of_reach(const std::string& name) const {
    int count = 0;
    for (int ordinal = 0; ordinal < at(set(name), "/spec/replicas"); ++ordinal) {
      const std::string member = name + "-" + std::to_string(ordinal);
      const Document object = store.find(pod(member));
      count += object && is_in_reach(member, pod_from_json(*object)) ? 0 : 1;
    }
    return count;
  }

  void check_eviction(const std::string& evicted_name, const Pod& before) {
    if (killed_at_) return compare_with_plain_budget(evicted_name, before);
    // No controller can know of trouble that its probes and its lagging watch have yet to show. Evictions are no such
    // excuse.
    if (!is_in_reach(evicted_name, before) || scheduler.now() < disturbed_ + 10s) return;
    if (evicted_name.back() - '0' >= at(set(evicted_name.substr(0, 1)), "/spec/replicas")) return;
    ++checked_;
    INFO(evicted_name);
    for (const std::string& name : names_) {
      if (evicted_name.starts_with(name)) {
        REQUIRE(count_out_of_reach(name) <= allowance_);
      } else if (is_group_) {
        REQUIRE(count_out_of_reach(name) == 0);
      }
    }
  }

  std::array<std::string, 2> names_{"a", "b"};
  bool is_group_ = random.below(3) > 0;
  int allowance_ = 1 + static_cast<int>(random.below(2));
  Instant disturbed_;
  int checked_ = 0;
  bool is_doomed_ = false;
  Handle killing_;
  Instant started_at_ = scheduler.now();
  std::optional<Instant> killed_at_;
  std::map<std::string, Instant> excused_at_;
};

}  // namespace

TEST_CASE("random histories of rollouts and drains keep I5, I6 and I8, and end with the sets whole and current") {
  const uint64_t seeds = parse_integer<uint64_t>(Environment::of_this_process().get("SIMULATION_SEEDS")).value_or(5);
  int checked = 0;
  int compared = 0;
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    INFO("seed " << seed);
    AssistedHistory history(seed);
    checked += history.play();
    compared += history.compared;
  }
  CHECK(checked >= 3 * static_cast<int>(seeds));
  CHECK(compared > 0);
}
