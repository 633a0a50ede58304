#include "server/node/node_cache.hpp"

#include <linux/capability.h>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "server/daemon/resources.hpp"
#include "server/node/device_lock.hpp"
#include "server/node/leftover_rules.hpp"

namespace rollcall::node {
namespace {

constexpr Duration steering_interval = 250ms;

void expose_errors(monitoring::Exposition& out, const monitoring::Labels& /*labels*/,
                   const NodeCache::Errors* const& errors) {
  // nftables has no lock, but alerts written for node-cache expect the series.
  for (const auto& [type, count] : {std::pair{"iptables", errors->rules},
                                    {"iptables_lock", 0},
                                    {"interface_add", errors->interface_add},
                                    {"interface_check", errors->interface_check},
                                    {"configmap", errors->config_map.load()}}) {
    out.counter({"coredns_nodecache_setup_errors_total", "Failures to set up the rules, the device or the Corefile."},
                {{"errortype", type}}, static_cast<double>(count));
  }
}

bool has_listener(const SocketAddress& address) {
  return try_binding(address) == std::errc::address_in_use;
}

}  // namespace

corefile::Corefile NodeCache::read_corefile() {
  const FlagTexts& given = flags_.given;
  if (FileVersion::of(given.base_corefile) == FileVersion())
    return corefile::read_corefile(given.corefile, environment_);
  read_kube_dns_settings();
  const std::string text = fill_in_corefile(read_text_file(given.base_corefile), flags_, kube_dns_, environment_);
  if (is_running_) write_corefile(text);
  return corefile::parse_corefile(text, given.base_corefile, environment_);
}

void NodeCache::read_kube_dns_settings() {
  try {
    kube_dns_ = KubeDnsSettings::read(flags_.given.kube_dns_folder);
    config_map_complaints_.clear();
  } catch (const InputError& error) {
    if (!is_running_) throw;
    ++errors_.config_map;
    if (config_map_complaints_.is_new(error.what()))
      log_.error("leaving stub domains and upstreams as they were: {}", error.what());
  }
}

/// The file is only for people to read, and the image's user may not write to /etc.
void NodeCache::write_corefile(const std::string& text) {
  if (std::exchange(written_, text) == text || flags_.given.corefile == flags_.given.base_corefile) return;
  try {
    replace_file(flags_.given.corefile, text, 0644);
  } catch (const std::exception& error) {
    log_.info("running the filled-in Corefile from memory: {}", error.what());
  }
}

void NodeCache::run(daemon::Options options, const LogQueue& log_queue) {
  is_running_ = true;
  options.node = this;
  daemon::raise_capability(CAP_NET_ADMIN);
  const Handle teardown(this, [this](void*) { tear_down_device(); });
  if (flags_.given.sets_up_interface) device_lock_ = lock_device(flags_.given.interface, 2s);
  set_up_device();
  daemon::run(options, environment_, log_queue);
}

std::optional<Address> NodeCache::cluster_dns() const {
  return Address::parse(environment_.get(flags_.upstream_variable()));
}

void NodeCache::amend(config::Config& config) const {
  config.http[flags_.metrics_address].insert("/metrics");
  if (flags_.given.reloads_itself && !config.reload) config.reload = config::ReloadTiming{10s, 0s};
}

/// A predecessor may still answer, if only from its cache. Binding beside it would take half of its queries.
bool NodeCache::may_listen(const config::Process& process) {
  takeover_.update(process.subscriptions, /*has_rules=*/false, process.main_loop.now());
  const bool has_predecessor = std::ranges::any_of(flags_.addresses, [&](const Address& address) {
    return has_listener({address, flags_.dns_port});
  });
  if (takeover_.has_had_upstream() || !has_predecessor) return true;
  if (const std::string notice = "another process serves these addresses; waiting until the upstream can answer";
      waiting_notices_.is_new(notice))
    log_.info("{}", notice);
  return false;
}

bool NodeCache::is_ready(bool is_stopping) const {
  if (!has_served_) return false;
  if (takeover_.means() == AddressTakeover::Means::readiness)
    return takeover_.should_hold() && is_responsive_ && !is_stopping;
  // It stays ready through a later outage, since a DaemonSet deletes an unready pod as soon as a surge pod exists. It
  // also stays ready while it stops, since the probe may be meant for its successor on the same port.
  return takeover_.has_had_upstream();
}

/// The rules draw traffic here, so they exist only while there is a server to answer it.
Handle NodeCache::while_serving(config::Process& process, std::function<bool()> is_responsive) {
  has_served_ = true;
  process.metrics.counters<const Errors*>(expose_errors, {}, &errors_);
  repair();
  device_lock_ = {};
  if (flags_.given.sets_up_rules) start_firewall_watch();
  steer_traffic(process, /*is_responsive=*/true);
  std::vector<Handle> timers{
      process.main_loop.every(flags_.sync_interval, [this] { repair(); }),
      process.main_loop.every(steering_interval, [this, &process, is_responsive = std::move(is_responsive)] {
        steer_traffic(process, is_responsive());
      })};
  return {this, [this, timers](void*) mutable {
            timers.clear();
            firewall_.reset();
            rules_.reset();
          }};
}

void NodeCache::start_firewall_watch() try {
  firewall_.emplace(flags_.addresses, flags_.dns_port);
} catch (const std::system_error& error) {
  log_.warning("a firewall that drops queries will go unnoticed: {}", error.what());
}

/// Renews the rules' lease for each protocol that this node cache can serve. kube-proxy gets the rest.
void NodeCache::steer_traffic(const config::Process& process, bool is_responsive) {
  const Instant now = process.main_loop.now();
  is_responsive_ = is_responsive;
  takeover_.update(process.subscriptions, rules_.has_value(), now);
  if (const std::string fault = firewall_ ? firewall_->check(now) : ""; !fault.empty()) {
    ++errors_.rules;
    log_.error("{}", fault);
  }
  if (!rules_ || !is_responsive) return;

  // A process that has just installed its rules looks hung for an instant, so one sighting proves nothing.
  constexpr int sightings_for_proof = 2;
  hung_sibling_sightings_ = rules_->has_hung_sibling() ? hung_sibling_sightings_ + 1 : 0;
  if (hung_sibling_sightings_ == sightings_for_proof)
    log_.warning(
        "leaving any Service address among -localip to kube-proxy, because another node cache on these ports is hung");
  const bool holds_address = takeover_.should_hold() && hung_sibling_sightings_ < sightings_for_proof;

  std::set<uint8_t> protocols;
  for (const uint8_t protocol : NotrackRules::protocols) {
    if (holds_address && !(firewall_ && firewall_->blocks(protocol, now))) protocols.insert(protocol);
  }
  // Behind a stateful firewall, the link-local address works only if both directions are tracked.
  set_replies_untracked(!(firewall_ && firewall_->blocks(IPPROTO_UDP, now)) && (holds_address || untracked_replies_));
  rules_->renew(protocols);
}

void NodeCache::set_replies_untracked(bool untracked) try {
  if (!untracked) untracked_replies_.reset();
  if (untracked && !untracked_replies_) untracked_replies_.emplace(flags_.addresses, flags_.dns_port);
} catch (const std::system_error& error) {
  ++errors_.rules;
  if (reply_complaints_.is_new(error.what()))
    log_.warning("a client that keeps one port may be cut off when this node cache stops: {}", error.what());
}

void NodeCache::set_up_device() {
  if (!flags_.given.sets_up_interface) return;
  const Device device(flags_.given.interface);
  if (!device.exists()) device.create();
  for (const Address& address : flags_.addresses) {
    if (device.add_address(address)) log_.info("added {} to {}", address.to_string(), flags_.given.interface);
  }
}

void NodeCache::repair() {
  std::vector<std::string> faults;
  try {
    set_up_device();
  } catch (const std::system_error& error) {
    ++(Device(flags_.given.interface).exists() ? errors_.interface_check : errors_.interface_add);
    faults.emplace_back(error.what());
  }
  try {
    if (flags_.given.sets_up_rules && !rules_) rules_.emplace(flags_.addresses, flags_.dns_port, flags_.health_port);
    if (rules_) look_for_leftover_rules();
  } catch (const std::system_error& error) {
    ++errors_.rules;
    faults.emplace_back(std::string(error.what()) + "; a Service's address still goes to kube-proxy");
  }
  if (network_complaints_.is_new(join(faults, "; "))) log_.error("{}", join(faults, "; "));
}

void NodeCache::look_for_leftover_rules() {
  std::vector<std::string> found;
  for (const Address& address : find_leftover_rules(flags_.addresses)) found.push_back(address.to_string());
  if (std::exchange(leftover_rules_, found) == found || found.empty()) return;
  log_.warning(
      "iptables' raw table has NOTRACK rules for {}, probably left by node-local-dns. If this node cache stops, they "
      "keep kube-proxy from taking over. Find them with `iptables -t raw -S` or `iptables-legacy -t raw -S`, and "
      "delete them",
      join(found, " and "));
}

/// Our own sockets are closed by now, so any listener is another process's.
void NodeCache::tear_down_device() try {
  if (!flags_.given.sets_up_interface || flags_.given.skips_teardown) return;
  const FileDescriptor lock = device_lock_ ? std::move(device_lock_) : lock_device(flags_.given.interface, 0s);
  if (!lock) return;
  const Device device(flags_.given.interface);
  for (const Address& address : flags_.addresses) {
    if (!has_listener({address, flags_.dns_port})) device.remove_address(address);
  }
  if (std::ranges::count(interface_addresses(), flags_.given.interface, &InterfaceAddress::interface) == 0)
    device.remove_if_ours();
} catch (const std::exception& error) {
  log_.warning("leaving {} behind: {}", flags_.given.interface, error.what());
}

}  // namespace rollcall::node
