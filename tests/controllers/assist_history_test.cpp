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
  }

  /// Returns how many evictions were checked.
  int play() {
    for (int step = 0; step < 25; ++step) {
      disturb();
      for (size_t turns = random.below(8); turns > 0; --turns) {
        scheduler.advance(random.between(0s, 8s));
        if (random.below(3) == 0) drain(any_pod());
      }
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

  void disturb() {
    const std::string& name = names_.at(random.below(2));
    const size_t choice = random.below(20);
    if (choice < 5) return push(name, choice == 0 ? "bad" : std::to_string(random.below(3)));
    if (choice == 5) return push(name, "first");
    if (choice == 6) return annotate(name, "paused", random.below(2) == 0 ? "true" : "false");
    if (choice == 7) leader = any_pod();
    if (choice == 8) refusing = {any_pod()};
    if (choice == 9) restart_assist();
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
};

}  // namespace

TEST_CASE("random histories of rollouts and drains keep I5, I6 and I8, and end with the sets whole and current") {
  const uint64_t seeds = parse_integer<uint64_t>(Environment::of_this_process().get("SIMULATION_SEEDS")).value_or(5);
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    INFO("seed " << seed);
    CHECK(AssistedHistory(seed).play() >= 3);
  }
}
