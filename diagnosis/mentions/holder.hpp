#pragma once

#include "diagnosis/rules.hpp"

namespace rollcall::diagnosis {

/// An object that holds pods' configuration: a Pod, whatever has a pod template, or a ConfigMap.
struct Holder {
  Field root;
  /// Null if it is not from a file.
  const embedded::Origin* origin = nullptr;

  static Holder of(const Snapshot& snapshot, const Ref& ref);
  /// The top-level ones: those that no controller created.
  static std::vector<Holder> all(const Snapshot& snapshot);

  Key key() const;
  bool is(Kind kind) const { return root["kind"].text() == info(kind).name; }
  /// Nothing unless it is a Pod or a workload of ours.
  std::optional<Ref> workload() const;
  Field pod_template() const;
  /// Init containers first.
  std::vector<Field> containers() const;
  /// The ConfigMaps here that its pods use.
  std::vector<Holder> config_maps(const Snapshot& snapshot) const;
  /// Attaches this object to `finding`, with the location of its field at `path`.
  Finding about(std::string_view path, Finding finding) const;
};

/// A container's variables, as far as the manifest tells their values.
class Variables {
 public:
  Variables(const Holder& holder, const Field& container);

  /// Fills in `$(NAME)`, as the kubelet does. For a StatefulSet, the pod's name is that of its first ordinal.
  std::string expand(std::string_view text) const;
  /// Each variable that has a `value`, and that value expanded.
  const std::vector<std::pair<Field, std::string>>& written() const { return written_; }

 private:
  std::map<std::string, std::string, std::less<>> values_;
  std::vector<std::pair<Field, std::string>> written_;
  /// The variables that hold the pod's name.
  Dictionary own_names_;
};

}  // namespace rollcall::diagnosis
