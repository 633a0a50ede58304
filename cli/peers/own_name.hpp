#pragma once

#include "base/os/environment.hpp"
#include "cli/peers/discovery.hpp"

namespace rollcall::peers {

/// Finds the first label of this pod's DNS name. That is normally its host name, but not under `hostnameOverride` or
/// `hostNetwork`.
class OwnName {
 public:
  /// `given` is the value of --self, which is never second-guessed.
  OwnName(const std::string& given, const Environment& environment);

  /// The best guess so far.
  const std::string& host() const { return host_; }
  /// False while the host name is known not to be the DNS name, and nothing better has been found.
  bool is_known() const { return is_known_; }
  /// Looks for this pod among the members, by its address or else by its Job index. `set` is the value of --set.
  void find_in(const Membership& membership, const std::string& set, const Discovery& discovery);

 private:
  std::set<std::string> hosts_with_own_address(const Membership& membership, const Discovery& discovery) const;

  std::string host_;
  std::optional<int> job_index_;
  bool is_known_ = true;
  bool shares_node_addresses_ = false;
};

}  // namespace rollcall::peers
