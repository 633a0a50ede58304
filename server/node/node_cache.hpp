#pragma once

#include <atomic>

#include "server/daemon/daemon.hpp"
#include "server/node/corefile_template.hpp"
#include "server/node/device.hpp"
#include "server/node/firewall.hpp"
#include "server/node/rules.hpp"
#include "server/node/takeover.hpp"

namespace rollcall::node {

/// What node-local-dns adds around a DNS server: a Corefile made from a template, a device, and rules.
class NodeCache final : private daemon::NodeRole {
 public:
  NodeCache(Flags flags, const Environment& environment, Log log)
      : flags_(std::move(flags)), environment_(environment), log_(std::move(log)) {}

  corefile::Corefile read_corefile();
  /// Sets up the device, serves until told to stop, and removes what no successor needs.
  void run(daemon::Options options, const LogQueue& log_queue);

  struct Errors {
    uint64_t rules = 0;
    uint64_t interface_add = 0;
    uint64_t interface_check = 0;
    /// The loader's thread counts these.
    std::atomic<uint64_t> config_map = 0;
  };

 private:
  void read_kube_dns_settings();
  void write_corefile(const std::string& text);

  std::optional<Address> cluster_dns() const override;
  void amend(config::Config& config) const override;
  bool may_listen(const config::Process& process) override;
  Handle while_serving(config::Process& process, std::function<bool()> is_responsive) override;
  bool is_ready(bool is_stopping) const override;
  std::vector<std::string> leftover_rules() const override { return leftover_rules_; }

  void start_firewall_watch();
  void steer_traffic(const config::Process& process, bool is_responsive);
  void set_replies_untracked(bool untracked);
  void set_up_device();
  void repair();
  void look_for_leftover_rules();
  void tear_down_device();

  Flags flags_;
  const Environment& environment_;
  Log log_;
  KubeDnsSettings kube_dns_;
  bool is_running_ = false;
  bool has_served_ = false;
  bool is_responsive_ = true;
  std::string written_;
  /// Held from the start until the listeners are bound.
  FileDescriptor device_lock_;
  std::optional<NotrackRules> rules_;
  /// This outlives `rules_`, since queries that have already arrived are still answered.
  std::optional<UntrackedReplies> untracked_replies_;
  std::optional<FirewallWatch> firewall_;
  AddressTakeover takeover_{flags_, log_};
  int hung_sibling_sightings_ = 0;
  std::vector<std::string> leftover_rules_;
  Errors errors_;
  RepeatFilter waiting_notices_;
  RepeatFilter config_map_complaints_;
  RepeatFilter network_complaints_;
  RepeatFilter reply_complaints_;
};

}  // namespace rollcall::node
