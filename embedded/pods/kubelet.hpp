#pragma once

#include <list>
#include <set>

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
    Handle starting = {};
    Handle ending = {};
    std::list<Check> checks = {};
  };

  Running& find(const Key& key);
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
  std::set<Address> addresses_;
  uint32_t incarnations_ = 0;
  Handle watch_;
};

}  // namespace rollcall::embedded
