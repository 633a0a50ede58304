#pragma once

#include "base/log/log.hpp"
#include "controllers/api_types.hpp"

namespace rollcall::controllers {

/// There is no fencing, so the holder stops acting well before anyone else may take the Lease.
struct LeaseTiming {
  Duration duration = 15s;
  Duration renew_deadline = 10s;
  Duration retry_period = 2s;
};

/// Leader election on a Lease, by the same rules as client-go.
class Election {
 public:
  Election(Key lease, std::string identity, Source& source, Scheduler& scheduler, Log log, Scheduler::Task on_update,
           LeaseTiming timing = {});

  /// This checks the clock, so it is right even straight after the process has been paused.
  bool is_leader() const { return scheduler_.now() < leader_until_; }
  /// The identity of the Lease's holder, or "" unless that is someone else.
  const std::string& other_holder() const { return other_holder_; }
  /// Leaves the election. If this process holds the Lease, it releases it so that another can take over at once.
  void resign(Scheduler::Task done);

 private:
  [[nodiscard]] Handle send(ApiRequest request, Source::OnResult done);
  void attempt();
  void on_lease(const ApiResult& result);
  void acquire(const Document& lease);
  void finish_attempt(const ApiResult& result);

  Ref lease_;
  std::string identity_;
  Source& source_;
  Scheduler& scheduler_;
  Log log_;
  Scheduler::Task on_update_;
  LeaseTiming timing_;
  std::string other_holder_;
  Instant leader_until_;
  /// Expiry is timed on our own clock from the last change that we saw, so skew between machines does not matter.
  uint64_t seen_version_ = 0;
  Instant seen_at_;
  RepeatFilter warnings_;
  Handle pending_;
  /// Reports the end of leadership on time, so that writes under way are cancelled before anyone can take over.
  Handle expiry_;
};

}  // namespace rollcall::controllers
