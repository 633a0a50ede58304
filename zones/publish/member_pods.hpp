#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_set>

#include <boost/container/string.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "watch/objects/objects.hpp"
#include "zones/publish/chunked_set.hpp"

namespace rollcall::zones {

/// The *members* of one Service, which are the pods that `pod_records` covers and whose `subdomain` names it. Deleted
/// members are remembered by UID, so that a lagging EndpointSlice cannot bring them back.
///
/// There can be very many members, and those of one workload differ in little but name and address. So they share
/// one copy of their other fields.
class MemberPods {
 public:
  /// Returns the pods that any of the Service's slices lists. This is slow, so it is called only when needed.
  using FindListed = std::function<std::unordered_set<watch::UidDigest>()>;

  /// When a pod that is deleted `now` can be forgotten, unless a slice still lists it. Rounding to whole minutes lets
  /// one scan of the slices serve many pods.
  static WallTime expiry(WallTime now) { return std::chrono::ceil<std::chrono::minutes>(now + 10min); }

  /// The longest name that the API allows.
  static constexpr size_t max_name_size = 253;

  /// An earlier pod of that name must be erased first. If the UID is that of a deleted pod, it no longer counts as
  /// deleted.
  void put(const std::string& name, const watch::Pod& pod);
  /// `deleted` is false for a pod that still exists but is no longer a member.
  void erase(const std::string& name, bool deleted, WallTime now);

  /// Call this when the slice `current` has replaced `previous`, which is empty for a new slice.
  ///
  /// The EndpointSlice controller drops a ready pod whose Node was deleted, which the Pod itself does not show. So a
  /// ready member that the slices have dropped counts as not ready until they list it again, or the pod changes. A
  /// server that starts after the drop cannot tell it from a lagging slice, and serves the name until the pod is
  /// garbage-collected.
  void withdraw_dropped(const watch::EndpointSlice& previous, const watch::EndpointSlice& current,
                        const FindListed& find_listed);

  /// Visits each pod. Only the fields that endpoint_of() reads are filled in.
  void for_each(std::string_view service_name,
                const std::function<void(const std::string& name, const watch::Pod&)>& visit) const;
  bool contains(std::string_view name) const { return pods_.find(name) != nullptr; }
  bool was_deleted(const watch::Endpoint& endpoint) const {
    return !deleted_.empty() && deleted_.contains({std::string(endpoint.pod_name), endpoint.pod_uid});
  }
  /// Returns nothing if there is no such pod.
  std::optional<std::string> hostname_of(std::string_view name) const;
  /// The pod must exist.
  watch::Labels labels_of(std::string_view name) const;
  /// Visits the name and hostname of each pod whose name starts with `prefix`.
  void for_each_hostname(std::string_view prefix,
                         const std::function<void(std::string_view name, const std::string& hostname)>& visit) const;
  /// Copies everything that `whole` knows about the pod `name`.
  void take_from(const MemberPods& whole, const std::string& name);
  /// Forgets the deleted pods that have expired. Returns whether any is kept until expiry(now) because a slice still
  /// lists it.
  bool forget_deleted(WallTime now, const FindListed& find_listed);
  bool empty() const { return pods_.empty() && deleted_.empty(); }

 private:
  struct Template {
    /// In the labels and the hostname, placeholders stand for the pod's name, its ordinal and its index in a Job.
    watch::Labels labels;
    std::string hostname;
    std::vector<watch::Port> ports;

    friend bool operator==(const Template&, const Template&) = default;
  };
  /// A pointer to this is half the size of a `shared_ptr`, which saves a ninth of a member's memory.
  struct SharedTemplate : Template, boost::intrusive_ref_counter<SharedTemplate, boost::thread_unsafe_counter> {
    explicit SharedTemplate(Template shape) : Template(std::move(shape)) {}
  };
  struct PackedPod {
    boost::intrusive_ptr<const SharedTemplate> shape;
    watch::UidDigest uid;
    /// A byte of state, then the name and each address, each after its length. That usually fits in the 22 bytes that
    /// the string stores inline.
    boost::container::string packed;

    std::string_view name() const { return {&packed[2], static_cast<uint8_t>(packed[1])}; }
  };

  boost::intrusive_ptr<const SharedTemplate> share(Template shape);
  bool is_ready(const PackedPod& member) const;

  ChunkedSet<PackedPod> pods_;
  /// The most recently used comes last. A Service may have the pods of several workloads, as a JobSet's does.
  std::vector<boost::intrusive_ptr<const SharedTemplate>> recent_templates_;
  std::set<std::string, std::less<>> withdrawn_;
  /// When each deleted pod can be forgotten, keyed by name and UID.
  std::map<std::pair<std::string, watch::UidDigest>, WallTime> deleted_;
  WallTime next_expiry_ = WallTime::max();
};

}  // namespace rollcall::zones
