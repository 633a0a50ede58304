#pragma once

#include <functional>
#include <map>
#include <unordered_set>

#include <boost/container/string.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "watch/objects/objects.hpp"
#include "zones/publish/chunked_set.hpp"

namespace rollcall::zones {

/// The StatefulSet pods whose `subdomain` names one Service, and the UIDs of those that were deleted.
///
/// There can be very many, and the pods of a set differ in little but name and address. So they share the rest.
class MemberPods {
 public:
  /// Until when a pod that is deleted `now` is remembered, unless a slice lists it for longer. Whole minutes let one
  /// pass over the slices serve for many pods.
  static WallTime expiry(WallTime now) { return std::chrono::ceil<std::chrono::minutes>(now + 10min); }

  /// The API's limit.
  static constexpr size_t longest_name = 253;

  /// An earlier pod of that name must be erased first. If this is the same one, it no longer counts as deleted.
  void put(const std::string& name, const watch::Pod& pod);
  /// `deleted` is false for a pod that lives on, but no longer counts as a member.
  void erase(const std::string& name, bool deleted, WallTime now);

  /// Visits each pod with as much as the endpoint rules look at.
  void for_each(std::string_view service_name,
                const std::function<void(const std::string& name, const watch::Pod&)>& visit) const;
  bool contains(std::string_view name) const { return pods_.find(name) != nullptr; }
  bool was_deleted(const watch::Endpoint& endpoint) const {
    return !deleted_.empty() && deleted_.contains({std::string(endpoint.pod_name), endpoint.pod_uid});
  }
  /// Whether every pod's own name is the label that it answers to, as with the pods that a StatefulSet makes.
  bool answer_to_their_names() const;
  /// Copies from `whole` what it knows of the pod `name`.
  void take_from(const MemberPods& whole, const std::string& name);
  /// Returns whether any is kept until expiry(now), since it is still listed.
  bool forget_deleted(WallTime now, const std::function<std::unordered_set<watch::UidDigest>()>& find_listed);
  bool empty() const { return pods_.empty() && deleted_.empty(); }

 private:
  struct Shape {
    /// With marks in place of the pod's name and ordinal, also in `hostname`.
    watch::Labels labels;
    std::string hostname;
    std::vector<watch::Port> ports;

    friend bool operator==(const Shape&, const Shape&) = default;
  };
  /// A pointer to this is half the size of a `shared_ptr`, which saves a ninth of a member's memory.
  struct SharedShape : Shape, boost::intrusive_ref_counter<SharedShape, boost::thread_unsafe_counter> {
    explicit SharedShape(Shape shape) : Shape(std::move(shape)) {}
  };
  struct PackedPod {
    boost::intrusive_ptr<const SharedShape> shape;
    watch::UidDigest uid;
    /// A byte of state, and then the name and each address after its size. Most fit in the string's own 22 bytes.
    boost::container::string packed;

    std::string_view name() const { return {&packed[2], static_cast<uint8_t>(packed[1])}; }
  };

  ChunkedSet<PackedPod> pods_;
  boost::intrusive_ptr<const SharedShape> latest_shape_;
  /// Their expiry, by name and UID.
  std::map<std::pair<std::string, watch::UidDigest>, WallTime> deleted_;
  WallTime next_expiry_ = WallTime::max();
};

}  // namespace rollcall::zones
