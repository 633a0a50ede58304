#pragma once

#include <map>

#include "base/log/log.hpp"
#include "controllers/api_types.hpp"

namespace rollcall::controllers {

/// Finds out whether anything else reconciles StatefulSets. The API does not say, so it looks for two signs: an answer
/// to its own canary, a set of no replicas whose spec it keeps changing, and status written by someone else.
class RivalWatch final : public Observer {
 public:
  enum class Verdict {
    /// It has not listened for long enough, or silence would prove nothing.
    unsure,
    rival,
    clear,
  };

  /// `writer` is the name under which this installation's writes are recorded.
  RivalWatch(Key canary, std::string writer, Source& source, Scheduler& scheduler, Log log, Scheduler::Task on_update);

  Verdict verdict() const { return verdict_; }

  void on_change(Change change) override;
  void on_batch_end() override {}
  void on_health(const WatchSpec& spec, Health health) override;

 private:
  void poke_canary();
  void on_canary_written(const ApiResult& result);
  void check_manager();
  void on_manager_lease(const ApiResult& result);
  void note_sign(const std::string& sign);
  void complain(RepeatFilter& complaints, const std::string& text);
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
  /// For each set, who else has written its status and when.
  std::map<Key, std::vector<std::string>> foreign_writes_;
  /// The first generation that we gave the canary, and the last one that anybody answered.
  std::optional<int> first_generation_;
  int answered_generation_ = 0;
  bool canary_is_out_ = false;
  /// Before this time, the lack of a rival's sign proves nothing.
  Instant listen_until_;
  Instant rival_until_;

  bool manager_is_accounted_for_ = false;
  std::optional<uint64_t> manager_version_;
  Instant manager_expiry_;
  std::string manager_holder_;
  RepeatFilter canary_complaints_;
  RepeatFilter manager_complaints_;

  Handle watch_;
  Handle canary_task_;
  Handle manager_task_;
};

}  // namespace rollcall::controllers
