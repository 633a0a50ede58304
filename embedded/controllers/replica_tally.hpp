#pragma once

#include "embedded/controllers/controllers.hpp"

namespace rollcall::embedded {

/// Counts of a ReplicaSet's pods. They are kept from one pass to the next, so that a pass looks only at the pods that
/// have changed.
///
/// A pod that has changed is not counted until a pass has confirmed that it still belongs to the ReplicaSet.
class ReplicaTally {
 public:
  /// At first, every pod counts as changed.
  ReplicaTally(const Ref& ref, const ObjectCache& cache, WallTime now);

  /// Whether the counts still hold for this version of the ReplicaSet. A change of `replicas` does not matter.
  bool is_valid_for(const Unstructured& set, WallTime now) const;
  void mark_changed(const Key& key);
  /// The changed pods that the ReplicaSet controls.
  std::vector<Key> changed_pods(const ObjectCache& cache);
  void count_pod(const Key& key, const Pod& pod);
  /// Returns when the next pod is due to be available.
  std::optional<WallTime> advance_to(WallTime now);

  // These cover the counted pods that have neither finished nor begun to terminate.
  size_t size() const { return counted_.size(); }
  size_t fully_labelled() const { return fully_labelled_; }
  size_t ready() const { return ready_; }
  size_t available() const { return available_or_due_ - due_.size(); }
  std::vector<Key> first_to_delete(size_t most) const;

 private:
  /// The parts of a ReplicaSet that decide how a pod is counted.
  struct Criteria {
    explicit Criteria(const Unstructured& set);

    std::string uid;
    Selector selector;
    Labels template_labels;
    Duration min_ready;

    friend bool operator==(const Criteria&, const Criteria&) = default;
  };

  using Rank = std::tuple<int, bool, int, Duration, Duration, std::string>;
  struct Counted {
    Rank rank;
    bool is_fully_labelled;
    bool is_ready;
    std::optional<WallTime> available_from;
  };

  static Rank deletion_rank(const Pod& pod);

  Criteria criteria_;
  WallTime now_;
  std::set<Key> changed_;
  std::map<Key, Counted> counted_;
  std::set<std::pair<Rank, Key>> deletion_order_;
  /// The ready pods that are not available yet.
  std::set<std::pair<WallTime, Key>> due_;
  size_t fully_labelled_ = 0;
  size_t ready_ = 0;
  size_t available_or_due_ = 0;
};

}  // namespace rollcall::embedded
