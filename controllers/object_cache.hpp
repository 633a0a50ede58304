#pragma once

#include <map>
#include <set>

#include "controllers/api_types.hpp"
#include "controllers/call.hpp"
#include "watch/objects/label_index.hpp"

namespace rollcall::controllers {

/// An object with all of its fields.
struct Unstructured : Meta {
  Document document;

  Field root() const { return Field(*document); }
};

/// A Service that is not being deleted. There can be very many, so only the fields that controllers read are kept.
struct ServiceView : Meta {
  watch::Service service;
};

/// What has recently happened to an object, timed by this process's clock. It starts empty for each new UID, and
/// whenever this process acquires the Lease.
struct History {
  /// When the pod was first seen with its present addresses.
  WallTime addresses_since = {};
  /// When the pod was first seen with its present readiness.
  WallTime readiness_since = {};
  bool was_ever_ready = false;
  /// Until this time, an eviction that assist requested may have taken effect without the watch showing it.
  WallTime eviction_pending_until = {};

  struct Refusal {
    /// The times of the first and the latest of consecutive refusals.
    WallTime since;
    WallTime when;
    int code;
    std::string message;
  };
  /// Set if the last write was a Step that `may_be_refused`, and the API server refused it.
  std::optional<Refusal> refusal = {};
  /// The same for a change to a pod's labels, which must not hold up the pod's eviction.
  std::optional<Refusal> label_refusal = {};

  struct Response {
    Call::Purpose purpose;
    std::string url;
    CallOutcome outcome;
    /// When the verdict last changed, and when the pod was last called.
    WallTime since;
    WallTime when;
  };
  /// The latest response for each purpose. They are cleared when the pod's addresses or readiness change.
  std::vector<Response> responses = {};

  /// Null if there is no response from this same URL.
  const Response* response(Call::Purpose purpose, const PodUrl& url) const;
  /// Returns whether the outcome differs from the previous one.
  bool record(const Call& call, CallOutcome outcome, WallTime now);
};

/// Marks the PodDisruptionBudgets that assist keeps.
constexpr std::string_view guard_label = "rollcall.dev/drain-guard";
inline bool is_drain_guard(const Meta& budget) {
  return budget.labels.find(guard_label) == "true";
}

/// What the controllers have observed.
class ObjectCache {
 public:
  /// The two lookups by label work only with `indexes_labels`, which costs memory for every pod.
  explicit ObjectCache(bool indexes_labels = false) : indexes_labels_(indexes_labels) {}

  /// Throws FieldError for a malformed object, which then counts as absent.
  void apply(Change change, WallTime now);

  /// These return null if the object does not exist.
  const Pod* pod(const Key& key) const;
  const ServiceView* service(const Key& key) const;
  /// Returns the objects that pod() and service() do not.
  const Unstructured* unstructured(const Ref& ref) const;
  const Meta* meta(const Ref& ref) const;

  /// The object must exist.
  const History& history(const Ref& ref) const { return objects_.at(ref).history; }
  /// Null unless the object exists, and has this UID.
  History* edit_history(const Ref& ref, const std::string& uid);

  /// The owner's dependents of every kind.
  std::vector<Ref> dependents(const std::string& ns, const std::string& owner_uid) const;
  /// The objects that have `owner_uid` among their owners. With "", the objects that have no controller.
  std::vector<Key> owned(Kind kind, const std::string& ns, const std::string& owner_uid) const;
  std::vector<Key> all(Kind kind, const std::string& ns) const;
  /// The PodDisruptionBudgets that are not drain guards. A namespace can have a guard for each of very many
  /// StatefulSets.
  std::vector<Key> plain_budgets(const std::string& ns) const;
  /// pods_for() and services_for() return candidates, which the caller must still match against the selector.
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
  std::set<Key> plain_budgets_;
  bool indexes_labels_;
  watch::LabelIndex<Key> pods_by_label_;
  watch::LabelIndex<Key> services_by_selector_;
  std::array<uint64_t, watch::all_kinds.size()> versions_{};
};

}  // namespace rollcall::controllers
