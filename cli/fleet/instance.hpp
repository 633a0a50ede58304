#pragma once

#include <string>
#include <vector>

#include "watch/objects/field.hpp"

namespace rollcall::fleet {

/// A pod that may run Rollcall.
struct Instance {
  enum class Outcome { unasked, answered, unanswered, other_program };

  /// Throws watch::FieldError.
  static Instance from_pod(const watch::Field& pod);
  /// Returns a JSON object with the keys `pod`, `node` and `workload`.
  watch::Json to_json() const;
  bool belongs_to(std::string_view kind) const { return workload.starts_with(pod.ns + "/" + std::string(kind) + "/"); }

  watch::Key pod;
  std::string node;
  /// The `namespace/kind/name` of the pod's workload, whose pods should all have the same configuration.
  std::string workload;
  std::string container;
  std::string image;
  /// The image's digest on the pod's node, if the kubelet reports it.
  std::string image_id;
  std::vector<Address> addresses;
  bool is_on_host_network = false;
  /// It has the label by which the kube-dns Service usually selects its pods.
  bool has_kube_dns_label = false;

  Outcome outcome = Outcome::unasked;
  /// Why it did not answer.
  std::string failure;
};

}  // namespace rollcall::fleet
