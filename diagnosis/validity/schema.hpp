#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "watch/objects/field.hpp"

namespace rollcall::diagnosis {

/// The fields of the API's common kinds, up to Kubernetes 1.37.
class Schema {
 public:
  struct Fault {
    std::string path;
    std::string cause;
    /// True if the field may be valid in a later release of Kubernetes.
    bool is_unsure = false;
  };

  /// How the cause begins if a field's name is close to a known one.
  static constexpr std::string_view misspelt_field = "unknown field; did you mean ";

  Schema();

  /// Objects of unknown API groups pass unchecked. An unknown kind in a known group is reported.
  std::vector<Fault> check(const watch::Field& root) const;

 private:
  /// Maps the name of each field to the name of its type.
  using Fields = std::map<std::string_view, std::string_view>;

  /// `outer` has the fields of the mappings that enclose the value.
  void check_value(const watch::Field& value, std::string_view type, std::vector<const Fields*>& outer,
                   std::vector<Fault>& faults) const;
  Fault describe_unknown(const std::string& name, const Fields& fields, const std::string& path,
                         const std::vector<const Fields*>& outer) const;

  std::unordered_map<std::string_view, Fields> types_;
};

}  // namespace rollcall::diagnosis
