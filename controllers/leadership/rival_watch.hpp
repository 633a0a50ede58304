#pragma once

#include <map>

#include "base/log/log.hpp"
#include "controllers/api_types.hpp"

namespace rollcall::controllers {

/// Finds out whether a *rival*, meaning another StatefulSet controller, is running. The API does not say, so this looks
/// for two kinds of evidence. One is a StatefulSet status that someone else has written. The other is a reaction to the
/// *canary*, a StatefulSet with no replicas whose spec this class keeps changing.
class RivalWatch final : public Observer {
 public:
  enum class Verdict {
    /// It has not watched for long enough, or the absence of evidence would prove nothing.
    unsure,
    rival,
    clear,
  };

  /// `writer` is the field manager of this installation's writes.
  RivalWatch(Key canary, std::string writer, Source& source, Scheduler& scheduler, Log log, Scheduler::Task on_update);

  Verdict verdict() const { return verdict_; }

  void on_change(Change change) override;
  void on_batch_end() override {}
  void on_health(const WatchSpec& spec, Health health) override;

 private:
  void update_canary();
  void on_canary_written(const ApiResult& result);
  void check_manager();
  void on_manager_lease(const ApiResult& result);
  void note_rival(const std::string& evidence);
  void warn_once(RepeatFilter& filter, const std::string& text);
  void decide();

  Ref canary_;
  std::string writer_;
  Source& source_;
  Scheduler& scheduler_;
  Log log_;
  Scheduler::Task on_update_;

  Verdict verdict_ = Verdict::unsure;
  bool listed_ = false;
  bool live_ = false;
  /// For each StatefulSet, who else has written its status and when.
  std::map<Key, std::vector<std::string>> foreign_writes_;
  /// The first generation that this process gave the canary, and the canary's latest `observedGeneration`.
  std::optional<int> first_generation_;
  int answered_generation_ = 0;
  bool canary_is_written_ = false;
  /// Before this time, the absence of evidence proves nothing.
  Instant listen_until_;
  Instant rival_until_;

  /// Whether kube-controller-manager is known to be running, or has no Lease at all.
  bool manager_state_is_known_ = false;
  std::optional<uint64_t> manager_version_;
  Instant manager_expiry_;
  std::string manager_holder_;
  RepeatFilter canary_warnings_;
  RepeatFilter manager_warnings_;

  Handle watch_;
  Handle canary_task_;
  Handle manager_task_;
};

}  // namespace rollcall::controllers
