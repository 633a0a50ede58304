#pragma once

#include <map>
#include <set>

#include "embedded/api_types.hpp"

namespace rollcall::embedded {

/// The embedded cluster's objects, and the watches on them.
/// All that changes in one turn of the scheduler reaches each observer as one batch.
class Store {
 public:
  /// Services are stored packed, since there can be very many and they are seldom read. Other kinds are read often, or
  /// the controllers' caches hold their JSON trees anyway.
  class Stored {
   public:
    Stored(Kind kind, Document object);
    Document get() const;
    PackedDocument packed() const;
    /// Reads the object in place, in whichever form it is stored.
    Field root() const;

   private:
    std::variant<Document, PackedDocument> object_;
  };
  using Objects = std::map<Key, Stored>;

  explicit Store(Scheduler& scheduler) : scheduler_(scheduler) {}

  /// Returns null if there is no such object.
  Document find(const Ref& ref) const;
  const Objects& all(Kind kind) const { return objects_.at(static_cast<size_t>(kind)); }
  /// A null `object` removes the entry. A *dump* is an object copied from a real cluster, which is served as it is and
  /// never simulated.
  void put(const Ref& ref, const Document& object, bool dump = false);
  bool is_dump(const Ref& ref) const { return dumps_.contains(ref); }
  /// Counts the calls of put().
  uint64_t changes() const { return changes_; }

  enum class Dumps { shown, hidden };
  [[nodiscard]] Handle watch(const WatchSpec& spec, Observer& observer, Dumps dumps = Dumps::shown);

 private:
  struct Watch {
    WatchSpec spec;
    Observer& observer;
    Dumps dumps;
    std::vector<std::pair<Key, std::variant<Gone, Stored>>> queue = {};
    bool listed = false;

    bool covers(const Key& key, const std::optional<Stored>& object, bool dump) const;
  };

  void schedule_delivery();
  void deliver();

  Scheduler& scheduler_;
  std::array<Objects, watch::all_kinds.size()> objects_;
  std::set<Ref> dumps_;
  std::vector<std::weak_ptr<Watch>> watches_;
  Handle delivery_;
  uint64_t changes_ = 0;
};

}  // namespace rollcall::embedded
