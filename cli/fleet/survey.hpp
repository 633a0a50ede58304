#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "base/http/client.hpp"
#include "base/loop/event_loop.hpp"
#include "cli/common/terminal.hpp"
#include "cli/fleet/instance.hpp"
#include "cli/fleet/survey_options.hpp"

namespace rollcall::fleet {

using commands::Row;
using commands::Style;

/// Runs a Rollcall command in each of a cluster's DNS pods, through the API server and with the user's own permissions.
class Survey {
 public:
  /// Returns the arguments that follow `rollcall`.
  using CommandFor = std::function<std::vector<std::string>(const Instance&)>;
  /// Gets the JSON that the command printed. If it throws, the instance counts as not having answered.
  using OnReply = std::function<void(const Instance&, const watch::Field&)>;

  /// Finds the instances. Throws if there are none.
  Survey(const SurveyOptions& options, const Environment& environment);

  const std::vector<Instance>& instances() const { return instances_; }
  /// Runs the command in the instances, several at a time, and returns when each has answered or failed.
  void ask(const CommandFor& command_for, const OnReply& on_reply);
  /// Leaves these instances out. It must come before ask().
  void skip(const std::function<bool(const Instance&)>& is_skipped) { std::erase_if(instances_, is_skipped); }
  /// Replaces the instances with this one. It must come before ask().
  void keep_only(Instance instance) { instances_ = {std::move(instance)}; }
  /// Runs a further command in some of the instances, which then count as unanswered if it fails.
  void ask_again(const std::set<const Instance*>& chosen, const CommandFor& command_for, const OnReply& on_reply);
  /// Visits the objects of a namespace, or of all if `ns` is empty. Returns false if RBAC forbids listing them.
  bool list(watch::Kind kind, const std::string& ns, const std::function<void(const watch::Field&)>& visit) const;
  const std::string& home_namespace() const { return access_.home_namespace; }
  /// Returns `namespace/name` for each of the addresses that exactly one pod has. Empty if pods cannot be listed.
  std::map<Address, std::string> name_pods(const std::set<Address>& addresses) const;

  /// Returns text that lists the instances that did not answer, and those that run a program other than Rollcall.
  std::string render_absent(const Style& style) const;
  /// Returns the same instances as a JSON object with the keys `unanswered` and `otherPrograms`.
  watch::Json absent_to_json() const;

 private:
  size_t parallel_;
  Duration timeout_;
  bool has_terminal_;
  watch::kube::Access access_;
  EventLoop loop_;
  std::unique_ptr<HttpClient> client_;
  std::vector<Instance> instances_;
};

/// A table that shows only the first few rows of each group, and counts the rest, so that it stays short at any size.
std::string format_groups(const Style& style, const Row& heading,
                          const std::map<std::string, std::vector<Row>>& groups);

}  // namespace rollcall::fleet
