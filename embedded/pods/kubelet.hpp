#pragma once

#include <list>
#include <set>

#include "controllers/call.hpp"
#include "embedded/api/api.hpp"
#include "embedded/pods/prober.hpp"
#include "embedded/pods/simulation.hpp"

namespace rollcall::embedded {

/// Simulates the life cycle of the embedded cluster's pods: a loopback address, readiness, and graceful termination.
class Kubelet final : public Observer {
 public:
  Kubelet(Simulation simulation, Prober prober, Api& api, Store& store, Scheduler& scheduler, Log log);

  // Fault injection, for `rollcall pod`. These throw InputError unless the pod is simulated.
  /// Sets the pod's readiness, and stops its probes.
  void force_readiness(const Key& key, bool ready);
  /// Acts as if the pod's node had died and the pod had been evicted: it turns unready, and never finishes terminating.
  void lose(const Key& key);
  void force_delete(const Key& key);
  /// Makes the pod the only one of its StatefulSet that passes `leader-probe`, for as long as it is ready.
  void make_leader(const Key& key);
  /// Makes the pod fail or pass `settled-probe`.
  void set_lagging(const Key& key, bool is_lagging);

  /// Answers one of assist's probes or hooks in the pod's place. By default a pod is settled, a hook succeeds, and the
  /// ready pod with the lowest ordinal leads.
  controllers::CallOutcome answer(const controllers::Call& call) const;

  void on_change(Change change) override;
  void on_batch_end() override {}
  void on_health(const WatchSpec& /*spec*/, Health /*health*/) override {}

 private:
  struct Check {
    Probe probe;
    bool passing = false;
    /// Results in a row that disagree with `passing`.
    int streak = 0;
    Handle pending = {};
  };
  struct Running {
    Key key;
    std::string uid;
    Address address;
    bool ready = false;
    bool stopping = false;
    bool is_lagging = false;
    Handle starting = {};
    Handle ending = {};
    std::list<Check> checks = {};
  };

  Running& find(const Key& key);
  Running& find_with_simulated_probes(const Key& key);
  bool leads(const Key& key) const;
  Address choose_address(const Key& key);
  void start(const Key& key, const Json& object);
  void run_check(Running& pod, Check& check, Duration delay);
  void set_ready(Running& pod, bool ready);
  void stop(Running& pod, const Json& object);

  Simulation simulation_;
  Prober prober_;
  Api& api_;
  Store& store_;
  Scheduler& scheduler_;
  Log log_;
  std::map<Key, Running> pods_;
  /// The pod that make_leader() chose, for each StatefulSet.
  std::map<Key, Key> chosen_leaders_;
  std::set<Address> addresses_;
  uint32_t incarnations_ = 0;
  Handle watch_;
};

}  // namespace rollcall::embedded
