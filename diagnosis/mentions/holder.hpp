#pragma once

#include "diagnosis/rules.hpp"

namespace rollcall::diagnosis {

/// An object that contains configuration for pods: a Pod, any object with a pod template, or a ConfigMap.
struct Holder {
  Field root;
  /// Null if the object was not read from a file.
  const embedded::Origin* origin = nullptr;

  static Holder of(const Snapshot& snapshot, const Ref& ref);
  /// Returns the holders that no controller created, and all StatefulSets.
  static std::vector<Holder> all(const Snapshot& snapshot);

  Key key() const;
  bool is(Kind kind) const { return root["kind"].text() == info(kind).name; }
  /// Returns nothing unless the object is a Pod, StatefulSet, Deployment, ReplicaSet or Indexed Job.
  std::optional<Ref> workload() const;
  Field pod_template() const;
  /// Returns the init containers, followed by the others.
  std::vector<Field> containers() const;
  /// Returns the ConfigMaps in the snapshot that the pods use.
  std::vector<Holder> config_maps(const Snapshot& snapshot) const;
  /// Attaches this object to `finding`, with the location of its field at `path`.
  Finding about(std::string_view path, Finding finding) const;
};

/// A container's environment variables, as far as their values are known from the manifest.
class Variables {
 public:
  Variables(const Holder& holder, const Field& container);

  /// Substitutes `$(NAME)` as the kubelet does. For a StatefulSet, the pod name is that of its first pod.
  std::string expand(std::string_view text) const;
  /// Returns each variable that has a `value` field, with that value expanded.
  const std::vector<std::pair<Field, std::string>>& written() const { return written_; }

 private:
  std::map<std::string, std::string, std::less<>> values_;
  std::vector<std::pair<Field, std::string>> written_;
  /// The variables that hold the pod's name.
  Dictionary own_names_;
};

}  // namespace rollcall::diagnosis
