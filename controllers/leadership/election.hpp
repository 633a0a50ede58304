#pragma once

#include "base/log/log.hpp"
#include "controllers/api_types.hpp"

namespace rollcall::controllers {

/// There is no fencing, so a holder stops counting itself leader well before anyone else may take over.
struct LeaseTiming {
  Duration duration = 15s;
  Duration renew_deadline = 10s;
  Duration retry_period = 2s;
};

/// Contends for a Lease, by client-go's rules.
class Election {
 public:
  Election(Key lease, std::string identity, Source& source, Scheduler& scheduler, Log log, Scheduler::Task on_update,
           LeaseTiming timing = {});

  /// By the clock, so it is right even straight after the process was paused.
  bool is_leader() const { return scheduler_.now() < leader_until_; }
  /// Who holds it, if that is someone else.
  const std::string& rival() const { return rival_; }
  /// Stops contending, and hands the Lease on at once if we hold it.
  void resign(Scheduler::Task done);

 private:
  [[nodiscard]] Handle send(ApiRequest request, Source::OnResult done);
  void attempt();
  void on_lease(const ApiResult& result);
  void acquire(const Document& lease);
  void conclude(const ApiResult& result);

  Ref lease_;
  std::string identity_;
  Source& source_;
  Scheduler& scheduler_;
  Log log_;
  Scheduler::Task on_update_;
  LeaseTiming timing_;
  std::string rival_;
  Instant leader_until_;
  /// Expiry is timed on our own clock from the last change that we saw, so skew between machines does not matter.
  uint64_t seen_version_ = 0;
  Instant seen_at_;
  RepeatFilter complaints_;
  Handle pending_;
  /// Reports the end of leadership on time, so that writes under way are cancelled before anyone can take over.
  Handle expiry_;
};

}  // namespace rollcall::controllers
