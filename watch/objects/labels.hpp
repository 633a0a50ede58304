#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rollcall::watch {

namespace label {
constexpr std::string_view service_name = "kubernetes.io/service-name";
constexpr std::string_view imported_service_name = "multicluster.kubernetes.io/service-name";
constexpr std::string_view source_cluster = "multicluster.kubernetes.io/source-cluster";
constexpr std::string_view namespace_name = "kubernetes.io/metadata.name";
constexpr std::string_view pod_name = "statefulset.kubernetes.io/pod-name";
constexpr std::string_view pod_index = "apps.kubernetes.io/pod-index";
constexpr std::string_view job_index = "batch.kubernetes.io/job-completion-index";
constexpr std::string_view job_name = "batch.kubernetes.io/job-name";
constexpr std::string_view job_uid = "batch.kubernetes.io/controller-uid";
/// The Job controller still sets these older forms of the last two.
constexpr std::string_view legacy_job_name = "job-name";
constexpr std::string_view legacy_job_uid = "controller-uid";
}  // namespace label

/// An object's labels, packed into one string: a map would triple the size of a watched Pod.
class Labels {
 public:
  using Pair = std::pair<std::string_view, std::string_view>;

  Labels() = default;
  Labels(std::initializer_list<Pair> pairs);

  /// There must be no label with this key yet.
  void add(std::string_view key, std::string_view value);
  std::optional<std::string_view> find(std::string_view key) const;
  std::vector<Pair> pairs() const;
  bool empty() const { return packed_.empty(); }
  /// Whether every one of `wanted` is here, which is how a Service selects.
  bool include(const Labels& wanted) const;
  /// `a=b,c=d`
  std::string to_string() const;

  friend bool operator==(const Labels&, const Labels&) = default;

 private:
  static Pair take(std::string_view& packed);

  std::string packed_;
};

/// A label selector. The empty one matches everything.
class Selector {
 public:
  enum class Operator { in, not_in, exists, does_not_exist };
  struct Requirement {
    std::string key;
    Operator op = Operator::in;
    std::vector<std::string> values = {};

    friend bool operator==(const Requirement&, const Requirement&) = default;
  };

  /// Reads kubectl's notation: `app=db,tier in (a,b),!canary`. Throws InputError.
  static Selector parse(std::string_view text);

  void require(Requirement requirement) { requirements_.push_back(std::move(requirement)); }
  bool matches(const Labels& labels) const;
  bool empty() const { return requirements_.empty(); }
  /// The labels that every matching object must have.
  Labels required_labels() const;
  std::string to_string() const;

  friend bool operator==(const Selector&, const Selector&) = default;

 private:
  std::vector<Requirement> requirements_;
};

bool is_label_key(std::string_view text);
bool is_label_value(std::string_view text);
/// Lower-case letters, digits and inner dashes (RFC 1123), at most 63.
bool is_dns_label(std::string_view text);
/// Such labels joined by dots, at most 253 in all.
bool is_dns_subdomain(std::string_view text);

}  // namespace rollcall::watch
