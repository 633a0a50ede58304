#include "simulation/oracle.hpp"

#include <algorithm>

namespace rollcall::simulation {
namespace {

/// TTLs are whole seconds, and a replica is heard from about once a second.
constexpr Duration slack = 2s;
/// How long a replica must have been able to answer before a node cache is expected to have found it. That takes
/// longer from a replica that has not synced, since the node cache backs off there.
constexpr Duration time_to_reconnect = 8s;
constexpr Duration time_to_leave_unsynced = 25s;
/// The time to leave a replica that is behind, if another was current all along, or if one becomes current later.
constexpr Duration time_to_leave = 15s;
constexpr Duration time_to_find_recovered = 90s;
/// How long a node cache may take to notice that its plain server now takes subscriptions.
constexpr Duration time_to_leave_plain = 200s;
/// How long before an outage an answer must have been vouched for, to be served stale.
constexpr Duration stale_window = 5min;
constexpr Duration private_lifetime = 3s;
/// A node cache keeps only a few queries of each pod unacknowledged, which also bounds the replies that they ask for.
constexpr size_t most_unread_bytes = 8 << 10;

void track(std::map<size_t, Instant>& since, size_t slot, bool holds, Instant now) {
  if (holds) {
    since.try_emplace(slot, now);
  } else {
    since.erase(slot);
  }
}

Instant earliest(const std::map<size_t, Instant>& times) {
  Instant first = Instant::max();
  for (const auto& [slot, time] : times) first = std::min(first, time);
  return first;
}

bool shares_secret(const Node& node, const Replica& replica) {
  return node.settings().secret == replica.settings().secret;
}

Answer expected_from(const PodQuery& query, const WireLog::Fetch& fetch, size_t snapshot) {
  const Replica& replica = *fetch.replica;
  const bool knows_client = fetch.connection != nullptr && shares_secret(*query.node, replica);
  return expected_answer(replica.snapshots()[snapshot].state, replica.settings().isolates,
                         knows_client ? &query.client : nullptr, *query.lookup);
}

/// When the replica would first have given this pod another answer.
Instant time_of_change(const PodQuery& query, const WireLog::Fetch& fetch) {
  const std::vector<Replica::Snapshot>& snapshots = fetch.replica->snapshots();
  for (size_t next = fetch.snapshot + 1; next < snapshots.size(); ++next) {
    if (expected_from(query, fetch, next) != fetch.answer) return snapshots[next].since;
  }
  return Instant::max();
}

/// Until when the node cache had been told of every change to the fetched answer.
Instant reported_until(const PodQuery& query, const WireLog::Fetch& fetch) {
  if (fetch.connection == nullptr || query.lookup->kind == Lookup::Kind::external) return fetch.time;
  const auto& totals = fetch.connection->total_invalidations;
  const auto total = std::ranges::lower_bound(totals, fetch.time, {}, &WireLog::Connection::TotalInvalidation::sent);
  const Instant heard = std::max(fetch.time, fetch.connection->heard_until(query.time));
  return total != totals.end() ? std::min(std::max(total->earliest, fetch.time), heard) : heard;
}

/// Whether isolation would hide the answer from a stranger.
bool is_tenants_own(const PodQuery& query, const WireLog::Fetch& fetch) {
  const ClusterState* state = fetch.replica->snapshots()[fetch.snapshot].state;
  return expected_answer(state, /*isolates=*/true, nullptr, *query.lookup) != fetch.answer;
}

}  // namespace

void Oracle::observe(const Node& node) {
  observe_replicas(node);
  check_memory(node);
}

void Oracle::observe_replicas(const Node& node) {
  const Instant now = world_.clock.now();
  const size_t index = node.host().index;
  NodeRecord& record = nodes_[index];
  if (std::exchange(record.node, &node) != &node || !node.host().process.is_running()) record.running_since = now;

  for (size_t slot = 0; slot < network_.slots().size(); ++slot) {
    const Network::Slot& place = network_.slots()[slot];
    const Replica& replica = *place.replica;
    const bool answers = place.is_in_service && replica.process().is_running() && replica.has_synced() &&
                         !network_.is_partitioned(index, slot);
    const bool is_accepted = node.settings().secret.empty() || shares_secret(node, replica);
    track(record.answering_since, slot, answers, now);
    track(record.current_since, slot, answers && is_accepted && !replica.knows_it_is_behind(), now);
    if (!replica.has_synced()) last_unsynced_ = now;
    if (replica.settings().is_plain) last_plain_ = now;
    if (!answers) last_broken_ = now;
  }
  // A node cache cannot find out that the plain servers are gone while it reaches no replica.
  if (record.answering_since.empty() && last_plain_ + time_to_leave_plain > now) last_plain_ = now;
}

void Oracle::check_memory(const Node& node) {
  const Node::Settings& limits = node.settings();
  if (node.cache_entries() > 2 * limits.cache_capacity) report("the cache outgrew its capacity", node.host().name);
  if (node.waiting_queries() > 2 * limits.max_concurrent) report("too many queries wait", node.host().name);
  if (network_.largest_backlog() > most_unread_bytes) report("too many queries are in transit", node.host().name);
}

void Oracle::check_idle(const Node& node) {
  if (node.waiting_queries() > 0) report("a query never ended", node.host().name);
}

bool Oracle::is_known_to_all_replicas(const Address& client) const {
  return std::ranges::all_of(network_.slots(), [&](const Network::Slot& slot) {
    const std::vector<Replica::Snapshot>& snapshots = slot.replica->snapshots();
    for (auto each = snapshots.rbegin(); each != snapshots.rend(); ++each) {
      if (each->state == nullptr || !each->state->pods.contains(client)) return false;
      if (each->since + 5s < world_.clock.now()) break;
    }
    return true;
  });
}

bool Oracle::is_owed_an_answer(const PodQuery& query) const {
  const NodeRecord& record = nodes_.at(query.node->host().index);
  if (record.node != query.node || !query.node->host().process.is_running()) return false;
  // A pod with more queries open than this may be refused, and its replies may be shed.
  if (query.open_queries >= std::min<size_t>(query.node->settings().max_concurrent / 32, 16)) return false;
  // Ordinary queries are spread over all replicas, so they fail at a broken one just as they would without a cache.
  if (last_plain_ + time_to_leave_plain > query.time && last_broken_ + time_to_reconnect > query.time) return false;

  // One disruption costs up to 3 s, which leaves no time for another, or for a slow answer.
  const auto disruptions =
      std::ranges::count_if(record.disruptions, [&](Instant time) { return time + time_to_reconnect > query.time; });
  const bool is_slow = query.lookup->kind == Lookup::Kind::external || !is_known_to_all_replicas(query.client);
  if (disruptions > (is_slow ? 0 : 1)) return false;

  const bool has_met_unsynced = last_unsynced_ + time_to_leave_unsynced > query.time;
  const Instant ready = std::max(record.running_since, earliest(record.answering_since));
  return ready <= query.time - (has_met_unsynced ? time_to_leave_unsynced : time_to_reconnect);
}

std::string Oracle::find_objection_to_replica(const PodQuery& query, const WireLog::Fetch& fetch) const {
  const Replica& replica = *fetch.replica;
  if (fetch.connection == nullptr) return "";
  const bool refuses_secret = !query.node->settings().secret.empty() && !shares_secret(*query.node, replica);
  if (!refuses_secret && !replica.knows_it_is_behind()) return "";

  const NodeRecord& record = nodes_.at(query.node->host().index);
  const Instant flawed = std::max(fetch.connection->opened, refuses_secret ? Instant() : *replica.knows_it_is_behind());
  const Instant possible = std::max(record.running_since, earliest(record.current_since));
  const bool is_overdue =
      possible <= flawed ? flawed <= query.time - time_to_leave : possible <= query.time - time_to_find_recovered;
  if (!is_overdue || last_plain_ + time_to_leave_plain > query.time) return "";
  return refuses_secret ? "it stayed on a replica that refuses its secret" : "it stayed on a replica that is behind";
}

std::string Oracle::find_objection(const PodQuery& query, const WireLog::Fetch& fetch, uint32_t ttl) const {
  const Instant reported = reported_until(query, fetch);
  if (time_of_change(query, fetch) < reported) return "an answer was served after its invalidation";

  const bool isolates = fetch.replica->settings().isolates;
  if (isolates && is_tenants_own(query, fetch) && query.time > reported + private_lifetime)
    return "a tenant's name was served while nobody vouched for the pod";
  const Duration lifetime = 1s * world_.ttl + slack;
  if (query.time + 1s * ttl <= reported + lifetime) return find_objection_to_replica(query, fetch);

  if (ttl > 0) return "an answer outlived its TTL";
  if (is_owed_an_answer(query)) return "a stale answer was served while a replica could answer";
  if (query.lookup->kind == Lookup::Kind::external) return "";
  if (query.last_subscribed > reported + (isolates ? lifetime : stale_window + slack))
    return "a stale answer was older than the outage";
  if (!isolates && query.last_isolated > reported && is_tenants_own(query, fetch))
    return "a stale answer was older than isolation";
  return "";
}

void Oracle::judge(const PodQuery& query, std::string_view reply) {
  const ReadReply read = reply.empty() ? ReadReply() : ReadReply::from_wire(reply);
  const Host& host = query.node->host();
  if (read.ttl == 0 && !host.process.is_dead()) observe_replicas(*query.node);
  const auto describe = [&] {
    return fmt::format("{} asked {} for {} at {:.3f}, and got {}", query.client.to_string(), host.name,
                       query.lookup->name, world_.seconds_at(query.time),
                       reply.empty() ? "no reply" : read.answer.to_string());
  };
  if (read.answer.kind == Answer::Kind::failure) {
    if (!is_owed_an_answer(query)) return;
    const auto fetches = host.wire.fetches.find(query.lookup->name);
    const bool is_from_unsynced = fetches != host.wire.fetches.end() && fetches->second.back().time >= query.time &&
                                  fetches->second.back().snapshot == 0;
    return report(
        is_from_unsynced ? "it used a replica that had not synced" : "a query failed while a replica could answer",
        describe());
  }

  std::string objection = "a pod got an answer that no replica made for it";
  const WireLog::Fetch* newest = nullptr;
  if (const auto fetches = host.wire.fetches.find(query.lookup->name); fetches != host.wire.fetches.end()) {
    for (auto fetch = fetches->second.rbegin(); fetch != fetches->second.rend(); ++fetch) {
      if (fetch->answer != read.answer || expected_from(query, *fetch, fetch->snapshot) != read.answer) continue;
      const std::string found = find_objection(query, *fetch, read.ttl);
      if (found.empty()) return;
      if (newest == nullptr) std::tie(newest, objection) = std::pair(&*fetch, found);
    }
  }
  report(objection, describe() + (newest == nullptr
                                      ? ""
                                      : fmt::format(", which {} last made at {:.3f}", newest->replica->settings().name,
                                                    world_.seconds_at(newest->time))));
}

void Oracle::report(const std::string& kind, const std::string& details) {
  constexpr size_t lines_shown = 25;
  if (violations_.contains(kind)) return;
  world_.note("VIOLATION: {}: {}", kind, details);
  std::string& text = violations_[kind];
  const std::vector<std::string>& timeline = world_.timeline;
  for (size_t i = timeline.size() - std::min(timeline.size(), lines_shown); i < timeline.size(); ++i)
    text += timeline[i] + "\n";
}

}  // namespace rollcall::simulation
