#pragma once

#include "controllers/assist/conditions.hpp"
#include "controllers/assist/name_lifetimes.hpp"
#include "controllers/leadership/namespace_leases.hpp"
#include "controllers/runner.hpp"

namespace rollcall::controllers {

/// Runs assist against a real cluster, for as long as this process holds assist's own Lease.
class Assistant {
 public:
  struct Options {
    /// The namespace of the Lease.
    std::string ns;
    std::string identity;
    bool observe;
    /// The namespaces to assist. Empty for the whole cluster.
    std::set<std::string> namespaces;
    const assist::NameLifetimes& lifetimes;
    assist::Conditions& conditions;
    /// Called with the string constant `standby`, `active` or `observing`.
    std::function<void(const char*)> on_state;
    Caller caller;
  };

  Assistant(Options options, Source& source, Scheduler& scheduler, Log log);
  ~Assistant() { options_.conditions.clear(); }
  void resign(Scheduler::Task done);

 private:
  void enter(const char* state);
  void run();
  void stop();

  Options options_;
  Source& source_;
  Scheduler& scheduler_;
  Log log_;
  std::optional<Election> election_;
  std::optional<NamespaceLeases> namespace_leases_;
  std::optional<Runner> runner_;
};

}  // namespace rollcall::controllers
