#include "server/control/requests.hpp"

#include <set>

#include <nlohmann/json.hpp>

#include "base/base64.hpp"
#include "base/text.hpp"
#include "embedded/cluster.hpp"
#include "server/control/traffic_json.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::control {
namespace {

using embedded::EmbeddedCluster;
using watch::Field;
using watch::Kind;

Json list_names(const zones::Publisher& publisher, const std::string& zone) {
  Json names = Json::object();
  publisher.for_each_published([&](const zones::ServiceRecords& service) {
    const dns::NameView key(service.key());
    const std::string name = fmt::format("{}.{}.svc.{}", key.first_label(), key.parent().first_label(), zone);
    if (service.is_alias()) names[name].push_back(service.alias().to_text());
    for (const Address& ip : service.is_headless()
                                 ? service.addresses()
                                 : std::vector(service.cluster_ips().begin(), service.cluster_ips().end())) {
      names[name].push_back(ip.to_string());
    }
    for (const auto& host : service.hosts()) {
      if (host.name_class != zones::NameClass::dashed)
        names[fmt::format("{}.{}", service.label(host), name)].push_back(service.address(host).to_string());
    }
  });
  return names;
}

Json show(EmbeddedCluster& cluster, const zones::Publisher& publisher, const std::string& zone) {
  Json reply{
      {"zone", zone}, {"objects", Json::array()}, {"names", list_names(publisher, zone)}, {"events", Json::array()}};
  for (const watch::KindInfo& each : watch::all_kinds) {
    for (const auto& [key, object] : cluster.store().all(each.kind)) reply["objects"].push_back(*object.get());
  }
  for (const watch::Document& event : cluster.api().events()) reply["events"].push_back(*event);
  if (const watch::Isolation& isolation = publisher.options().isolation; isolation.is_on())
    reply["isolation"] = isolation.options();
  return reply;
}

Kind kind_named(std::string_view text) {
  const std::map<std::string, Kind> short_names{
      {"po", Kind::pod},         {"svc", Kind::service},       {"sts", Kind::stateful_set},     {"pvc", Kind::claim},
      {"rs", Kind::replica_set}, {"deploy", Kind::deployment}, {"pdb", Kind::disruption_budget}};
  const std::string name = to_lower(text.substr(0, text.find('.')));
  if (short_names.contains(name)) return short_names.at(name);
  for (const watch::KindInfo& each : watch::all_kinds) {
    if (each.kind != Kind::namespace_object && (name == to_lower(each.name) || name == each.plural)) return each.kind;
  }
  throw InputError(quote(text) + " is not a kind such as pod, statefulset, deployment, replicaset, service or pvc");
}

/// The namespace may be left out if the name is unique.
watch::Ref find_object(const Field& request, const EmbeddedCluster& cluster) {
  const Kind kind = kind_named(request["kind"].text());
  const watch::Key wanted{request["namespace"].string(), request["name"].string()};
  std::vector<std::string> namespaces;
  for (const auto& [key, object] : cluster.store().all(kind)) {
    if (key.name == wanted.name && (wanted.ns.empty() || key.ns == wanted.ns)) namespaces.push_back(key.ns);
  }
  if (namespaces.empty())
    throw InputError(fmt::format("there is no {} {}", info(kind).name, quote(wanted.to_string())));
  if (namespaces.size() > 1)
    throw InputError(fmt::format("there is a {} in each of {}; choose with -n", wanted.name, join(namespaces, ", ")));
  return {kind, {namespaces.front(), wanted.name}};
}

/// Returns the pods that the workload selects.
Json pods_of(const watch::Ref& workload, const EmbeddedCluster& cluster) {
  const watch::Selector selector = Field(*cluster.store().find(workload))["spec"]["selector"].selector();
  Json pods = Json::array();
  for (const auto& [key, stored] : cluster.store().all(Kind::pod)) {
    const watch::Document pod = stored.get();
    if (key.ns == workload.key.ns && selector.matches(Field(*pod)["metadata"]["labels"].labels())) pods.push_back(*pod);
  }
  return {{"items", std::move(pods)}};
}

void set_probe_result(std::string_view action, const watch::Ref& pod, EmbeddedCluster& cluster) {
  const std::string annotation = action == "leader" ? "rollcall.dev/leader-probe" : "rollcall.dev/settled-probe";
  const watch::Meta meta = watch::meta_from_json(*cluster.store().find(pod));
  const watch::Owner* owner = meta.controller();
  const watch::Document set =
      owner != nullptr ? cluster.store().find({Kind::stateful_set, {pod.key.ns, owner->name}}) : nullptr;
  if (!set || !Field(*set)["metadata"]["annotations"][annotation].present())
    throw InputError(fmt::format("{} does not belong to a StatefulSet that has {}", pod.key.name, annotation));
  if (action == "leader") {
    cluster.kubelet().make_leader(pod.key);
  } else {
    cluster.kubelet().set_lagging(pod.key, action == "lagging");
  }
}

Json perform(const Json& request, EmbeddedCluster& cluster, const zones::Publisher& publisher,
             const std::string& zone) {
  const Field root(request);
  const std::string_view action =
      root["do"].choice({"show", "delete", "force-delete", "ready", "unready", "lose", "leader", "lagging", "settled",
                         "evict", "get", "patch", "pods", "manifests"});
  if (action == "show") return show(cluster, publisher, zone);
  if (action == "manifests") return {{"waitingFor", cluster.manifests().waiting_for()}};

  const watch::Ref ref = find_object(root, cluster);
  if (action == "patch") cluster.api().patch(ref, root["changes"].json());
  if (action == "get" || action == "patch") return *cluster.store().find(ref);
  if (action == "pods") return pods_of(ref, cluster);
  if (action == "evict") {
    const auto result = cluster.api().perform({watch::ApiRequest::Verb::evict, ref});
    if (!result.ok()) return {{"object", ref.to_string()}, {"refusal", result.message}};
  }
  if (action == "ready" || action == "unready") cluster.kubelet().force_readiness(ref.key, action == "ready");
  if (action == "leader" || action == "lagging" || action == "settled") set_probe_result(action, ref, cluster);
  if (action == "lose") cluster.kubelet().lose(ref.key);
  if (action == "force-delete") cluster.kubelet().force_delete(ref.key);
  if (action == "delete") {
    const std::map<std::string_view, watch::Cascade> cascades{{"background", watch::Cascade::background},
                                                              {"foreground", watch::Cascade::foreground},
                                                              {"orphan", watch::Cascade::orphan}};
    const watch::Cascade cascade = cascades.at(root["cascade"].choice({"background", "foreground", "orphan"}));
    const auto result = cluster.api().perform({watch::ApiRequest::Verb::remove, ref, nullptr, "", cascade});
    if (!result.ok()) throw InputError(result.message);
  }
  return {{"object", ref.to_string()}};
}

/// Returns the raw sample. `rollcall top` aggregates it, so that it can combine the samples of many servers.
void answer_top(const Json& limit, const ServerView& server, Reply reply) {
  Random random = Random::seeded_by_system();
  const auto entries =
      thin_sample(server.traffic(), limit.is_number_unsigned() ? limit.get<size_t>() : default_sample_limit, random);
  Json sample{
      {"seconds", whole_seconds(server.traffic_window)}, {"pods", Json::object()}, {"strata", sample_to_json(entries)}};
  sample["wouldHide"] = Json::array();
  for (const zones::ObservedLookups::Pair& pair : server.clusters.observed_lookups(SIZE_MAX)) {
    sample["wouldHide"].push_back({{"from", pair.from},
                                   {"to", pair.to},
                                   {"lookups", pair.lookups},
                                   {"secondsAgo", whole_seconds(std::max<Duration>(server.now - pair.last_seen, 0s))}});
  }
  const auto& clusters = server.clusters.entries();
  if (clusters.empty()) return reply(sample);
  sample["zone"] = clusters.front().options.zone;
  std::set<Address> clients;
  for (const dns::TrafficSample::Entry& entry : entries) clients.insert(entry.client);
  clusters.front().watches->visit([sample = std::move(sample), clients = std::move(clients), reply = std::move(reply)](
                                      EmbeddedCluster*, const zones::Publisher& publisher) mutable {
    for (const auto& [address, pod] : publisher.pod_names().find(clients, std::chrono::system_clock::now()))
      sample["pods"][address.to_string()] = pod;
    reply(sample);
  });
}

void answer_query(const Field& request, const ServerView& server, const Reply& reply) try {
  const auto packet = from_base64(request["packet"].text());
  if (!packet) request["packet"].fail("is not in base64");
  server.answer_as(request["client"].address(), *packet, [reply](std::string_view answer, const std::string& hidden) {
    reply({{"packet", to_base64(answer)}, {"hiddenService", hidden}});
  });
} catch (const watch::FieldError& error) {
  reply({{"error", error.what()}});
}

}  // namespace

void answer_request(Json request, const ServerView& server, Reply reply) {
  const Json action = request.is_object() ? request["do"] : Json();
  if (action == "top") return answer_top(request["limit"], server, std::move(reply));
  if (action == "query") return answer_query(Field(request), server, reply);
  Json more = Json::object();
  if (action == "status") {
    more["server"] = server.status();
    if (request["serverOnly"] == true) return reply(more);
    request["do"] = "show";
  }
  const cluster::ClusterSet::Entry* cluster = server.clusters.embedded();
  if (cluster == nullptr)
    return reply(action == "status" ? more : Json{{"error", "that server has no embedded cluster"}});
  cluster->watches->visit([request = std::move(request), more, reply = std::move(reply), zone = cluster->options.zone](
                              EmbeddedCluster* embedded, const zones::Publisher& publisher) {
    try {
      Json result = perform(request, *embedded, publisher, zone);
      result.update(more);
      reply(result);
    } catch (const std::exception& error) {
      reply({{"error", error.what()}});
    }
  });
}

}  // namespace rollcall::control
