#pragma once

#include <map>
#include <set>

#include "embedded/api_types.hpp"

namespace rollcall::embedded {

/// The embedded cluster's objects, and the watches on them.
/// All that changes in one turn of the scheduler reaches each observer as one batch.
class Store {
 public:
  using Objects = std::map<Key, Document>;

  explicit Store(Scheduler& scheduler) : scheduler_(scheduler) {}

  /// Null if there is none.
  Document find(const Ref& ref) const;
  const Objects& all(Kind kind) const { return objects_.at(static_cast<size_t>(kind)); }
  /// A null `object` removes it. A dump is an object copied from a real cluster, which is only to be served.
  void put(const Ref& ref, Document object, bool dump = false);
  bool is_dump(const Ref& ref) const { return dumps_.contains(ref); }

  enum class Dumps { shown, hidden };
  [[nodiscard]] Handle watch(const Subscription& subscription, Observer& observer, Dumps dumps = Dumps::shown);

 private:
  struct Watch {
    Subscription subscription;
    Observer& observer;
    Dumps dumps;
    /// Each is a Document or Gone.
    std::vector<std::pair<Key, Object>> queue = {};
    bool listed = false;

    bool covers(const Key& key, const Document& object, bool dump) const;
  };

  void schedule_delivery();
  void deliver();

  Scheduler& scheduler_;
  std::array<Objects, watch::all_kinds.size()> objects_;
  std::set<Ref> dumps_;
  std::vector<std::weak_ptr<Watch>> watches_;
  Handle delivery_;
};

}  // namespace rollcall::embedded
