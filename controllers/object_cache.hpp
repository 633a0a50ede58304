#pragma once

#include <map>
#include <set>

#include "controllers/api_types.hpp"
#include "controllers/call.hpp"
#include "watch/objects/label_index.hpp"

namespace rollcall::controllers {

/// A whole object.
struct Unstructured : Meta {
  Document document;

  Field root() const { return Field(*document); }
};

/// A Service that is not being deleted. There can be very many, and no controller needs more of them.
struct ServiceView : Meta {
  watch::Service service;
};

/// What has lately become of an object, by this process's own clock. It starts afresh with each UID and each leader.
struct History {
  /// When a pod was first seen with the addresses that it has.
  WallTime addresses_since = {};
  /// When a pod was first seen as ready or unready as it is.
  WallTime readiness_since = {};
  bool was_ever_ready = false;
  /// Until then an eviction of ours may have taken effect, although the watch does not show it.
  WallTime eviction_pending_until = {};

  struct Refusal {
    /// Of the first in this series, and of the last.
    WallTime since;
    WallTime when;
    int code;
    std::string message;
  };
  /// Of the last write, if that was a Step that `may_be_refused`.
  std::optional<Refusal> refusal = {};

  struct Response {
    Call::Purpose purpose;
    std::string url;
    CallOutcome outcome;
    /// When the verdict last changed, and when it was last given.
    WallTime since;
    WallTime when;
  };
  /// The last for each purpose, since a pod's addresses or readiness changed.
  std::vector<Response> responses = {};

  /// Null if there is none for this very URL.
  const Response* response(Call::Purpose purpose, const PodUrl& url) const;
  /// Returns whether the outcome is news.
  bool record(const Call& call, CallOutcome outcome, WallTime now);
};

/// What the controllers have observed.
class ObjectCache {
 public:
  /// The two lookups by label work only with `indexes_labels`, which costs memory for every pod.
  explicit ObjectCache(bool indexes_labels = false) : indexes_labels_(indexes_labels) {}

  /// Throws FieldError for an odd object, and then leaves it out.
  void apply(Change change, WallTime now);

  /// These give null if there is none.
  const Pod* pod(const Key& key) const;
  const ServiceView* service(const Key& key) const;
  /// For the objects that have neither of those views.
  const Unstructured* unstructured(const Ref& ref) const;
  const Meta* meta(const Ref& ref) const;

  /// The object must exist.
  const History& history(const Ref& ref) const { return objects_.at(ref).history; }
  /// Null unless the object exists, and has this UID.
  History* edit_history(const Ref& ref, const std::string& uid);

  /// Of any kind.
  std::vector<Ref> dependents(const std::string& ns, const std::string& owner_uid) const;
  /// Those that have `owner_uid` among their owners, or with "" those that have no controller.
  std::vector<Key> owned(Kind kind, const std::string& ns, const std::string& owner_uid) const;
  std::vector<Key> all(Kind kind, const std::string& ns) const;
  /// These may give others too.
  const std::set<Key>& pods_for(const std::string& ns, const watch::Labels& selector) const {
    return pods_by_label_.objects_for(ns, selector);
  }
  std::vector<Key> services_for(const std::string& ns, const watch::Labels& labels) const {
    return services_by_selector_.selectors_for(ns, labels);
  }
  /// The highest resource version seen for the kind.
  uint64_t version(Kind kind) const { return versions_.at(static_cast<size_t>(kind)); }
  void rewind(Kind kind, uint64_t version) { versions_.at(static_cast<size_t>(kind)) = version; }

 private:
  void index(const Ref& ref, const Meta& meta, bool present);
  void index_labels(const Ref& ref, bool present);

  struct Entry {
    std::variant<Pod, ServiceView, Unstructured> object;
    History history;
  };

  std::map<Ref, Entry> objects_;
  std::map<std::string, std::set<Ref>> by_owner_;
  bool indexes_labels_;
  watch::LabelIndex<Key> pods_by_label_;
  watch::LabelIndex<Key> services_by_selector_;
  std::array<uint64_t, watch::all_kinds.size()> versions_{};
};

}  // namespace rollcall::controllers
