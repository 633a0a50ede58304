#pragma once

#include <map>

#include "watch/source.hpp"

namespace rollcall::watch::local {

/// The embedded cluster's objects, and the watches on them.
/// All that changes in one turn of the scheduler reaches each observer as one batch.
class Store {
 public:
  using Objects = std::map<Key, Document>;

  explicit Store(Scheduler& scheduler) : scheduler_(scheduler) {}

  /// Null if there is none.
  Document find(const Ref& ref) const;
  const Objects& all(Kind kind) const { return objects_.at(static_cast<size_t>(kind)); }
  /// A null `object` removes it.
  void put(const Ref& ref, Document object);

  [[nodiscard]] Handle watch(const Subscription& subscription, Observer& observer);

 private:
  struct Watch {
    Subscription subscription;
    Observer& observer;
    std::vector<std::pair<Key, Document>> queue = {};
    bool listed = false;

    bool covers(const Key& key, const Document& object) const;
  };

  void schedule_delivery();
  void deliver();

  Scheduler& scheduler_;
  std::array<Objects, all_kinds.size()> objects_;
  std::vector<std::weak_ptr<Watch>> watches_;
  Handle delivery_;
};

}  // namespace rollcall::watch::local
