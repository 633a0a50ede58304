#include "cli/status/cluster_evidence.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "cli/top/traffic.hpp"
#include "server/control/traffic_json.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::fleet {
namespace {

/// The value of ROLLCALL_ISOLATE in each revision of a Deployment, or "" where it is not set.
using IsolateHistory = std::map<int64_t, std::string>;

void add_revision(std::map<std::string, IsolateHistory>& workloads, const watch::Field& replica_set) {
  const watch::Meta meta = watch::meta_from_json(replica_set.json());
  const watch::Field metadata = replica_set["metadata"];
  const auto revision = parse_integer<int64_t>(metadata["annotations"]["deployment.kubernetes.io/revision"].text());
  if (meta.controller() == nullptr || !revision) return;
  std::string& value = workloads[metadata["namespace"].string() + "/deployment/" + meta.controller()->name][*revision];
  for (const watch::Field& container : replica_set["spec"]["template"]["spec"]["containers"].items()) {
    for (const watch::Field& variable : container["env"].items()) {
      if (variable["name"].text() == "ROLLCALL_ISOLATE") value = variable["value"].text();
    }
  }
}

/// Returns the last revision that hid names, if the variable then vanished without being turned off first.
std::optional<int64_t> last_isolating_revision(const IsolateHistory& history) {
  const auto last_set =
      std::find_if(history.rbegin(), history.rend(), [](const auto& entry) { return !entry.second.empty(); });
  if (last_set == history.rbegin() || last_set == history.rend()) return std::nullopt;
  const auto words = split(last_set->second, " \t\n");
  return words.size() == 1 && to_lower(words[0]) != "off" ? std::optional(last_set->first) : std::nullopt;
}

/// Returns the clients that asked a cluster DNS server in the last minute, and not through a subscription.
std::set<Address> find_direct_clients(const std::vector<InstanceStatus>& statuses, Survey& survey) {
  std::set<const Instance*> servers;
  for (const InstanceStatus& status : statuses) {
    if (status.role == "central" && status.takes_pod_queries) servers.insert(status.instance);
  }
  std::set<Address> clients;
  if (servers.empty()) return clients;
  survey.ask_again(
      servers,
      [](const Instance&) {
        return Row{"top", fmt::format("--sample={}", control::default_sample_limit)};
      },
      [&](const Instance&, const watch::Field& reply) {
        for (const commands::Traffic::Query& query : commands::Traffic::from_json(reply).queries) {
          if (!query.is_relayed) clients.insert(query.client);
        }
      });
  // The DNS pods' own queries, such as those of `compare`, say nothing about where other pods' go.
  for (const Instance& instance : survey.instances()) {
    for (const Address& address : instance.addresses) clients.erase(address);
  }
  return clients;
}

/// Returns one of these clients for each node that has any.
std::map<std::string, std::string> find_pods_by_node(const std::set<Address>& clients, const Survey& survey) {
  std::map<std::string, std::string> pods;
  if (clients.empty()) return pods;
  survey.list(watch::Kind::pod, "", [&](const watch::Field& object) {
    const watch::Pod pod = watch::pod_from_json(object.json());
    const auto is_client = [&](const Address& address) { return clients.contains(address); };
    if (pod.holds_addresses() && !pod.is_on_host_network && std::ranges::any_of(pod.addresses, is_client))
      pods.emplace(object["spec"]["nodeName"].text(), watch::key_from_json(object.json()).to_string());
  });
  return pods;
}

}  // namespace

void find_ended_isolation(std::vector<InstanceStatus>& statuses, const Survey& survey) {
  std::set<std::string> listed;
  std::map<std::string, IsolateHistory> workloads;
  for (InstanceStatus& status : statuses) {
    const Instance& instance = *status.instance;
    if (status.role != "central" || status.isolation != "off" || status.has_isolate_option ||
        !instance.belongs_to("deployment"))
      continue;
    if (listed.insert(instance.pod.ns).second)
      survey.list(watch::Kind::replica_set, instance.pod.ns, [&](const auto& each) { add_revision(workloads, each); });
    if (const auto revision = last_isolating_revision(workloads[instance.workload])) {
      status.oddities.push_back(
          {Oddity::Kind::isolation_ended,
           fmt::format("its Deployment had ROLLCALL_ISOLATE until revision {}; restore it, or set it to off",
                       *revision)});
    }
  }
}

void find_servers_that_cannot_isolate(std::vector<InstanceStatus>& statuses, const Survey& survey) {
  const auto other = std::ranges::find_if(survey.instances(), [](const Instance& each) {
    return each.outcome == Instance::Outcome::other_program && each.has_kube_dns_label;
  });
  if (other == survey.instances().end()) return;
  for (InstanceStatus& status : statuses) {
    if (status.role != "central" || (status.isolation != "on" && status.isolation != "partial")) continue;
    status.oddities.push_back(
        {Oddity::Kind::isolation_differs, other->workload + " also serves kube-dns, and shows every tenant's names"});
  }
}

void find_bypassed_caches(std::vector<InstanceStatus>& statuses, Survey& survey) {
  // The servers' samples cover a minute, and may hold queries from before a younger node cache took its address.
  constexpr Duration min_quiet_time = 90s;
  const auto is_suspect = [&](const InstanceStatus& status) { return status.quiet_for.value_or(0s) >= min_quiet_time; };
  std::map<std::string, std::string> direct_pods;
  if (std::ranges::any_of(statuses, is_suspect))
    direct_pods = find_pods_by_node(find_direct_clients(statuses, survey), survey);
  for (InstanceStatus& status : statuses) {
    if (!status.quiet_for) continue;
    const std::string quiet = "no query from a pod for " + format_duration(*status.quiet_for);
    if (const auto pod = direct_pods.find(status.instance->node); is_suspect(status) && pod != direct_pods.end()) {
      status.oddities.push_back(
          {Oddity::Kind::bypassed,
           fmt::format("{}, while {} on its node asks the cluster DNS server", quiet, pod->second)});
    } else {
      status.summary += "; " + quiet + ", so either idle or bypassed";
    }
  }
}

}  // namespace rollcall::fleet
