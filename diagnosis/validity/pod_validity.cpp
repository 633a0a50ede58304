// What the API server would reject in a pod or a PersistentVolumeClaim. For a StatefulSet, that happens only when the
// controller creates them.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "diagnosis/validity/validity.hpp"

namespace rollcall::diagnosis {
namespace {

/// Checks that the name is a DNS label that is not in `taken`, and adds it.
void check_unique_label(const Field& name, std::set<std::string_view>& taken, Faults& faults) {
  if (!watch::is_dns_label(name.text())) {
    faults.push_back({name.path(), "needs a name of at most 63 lower-case letters and digits, with - between them"});
  } else if (!taken.insert(name.text()).second) {
    faults.push_back({name.path(), quote(name.text()) + " is used twice"});
  }
}

void check_volume(const Field& volume, Faults& faults) {
  const auto is_source = [](const auto& member) { return member.first != "name" && member.second.present(); };
  if (std::ranges::count_if(volume.members(), is_source) > 1) faults.push_back({volume.path(), "has two sources"});
  for (const auto& [source, field] : {std::pair{"configMap", "name"},
                                      {"secret", "secretName"},
                                      {"persistentVolumeClaim", "claimName"},
                                      {"hostPath", "path"}}) {
    if (!volume[source].present()) continue;
    require(volume[source][field], faults);
    check_range(volume[source]["defaultMode"], 0, 0777, faults);
    for (const Field& item : volume[source]["items"].items()) {
      require(item["key"], faults);
      require(item["path"], faults);
      check_relative_path(item["path"], faults);
    }
  }
  if (const Field claim = volume["ephemeral"]["volumeClaimTemplate"]; claim.present()) check_claim(claim, faults);
}

void check_affinity_term(const Field& term, Faults& faults) {
  check_label_key(term["topologyKey"], faults);
  check_label_selector(term["labelSelector"], faults);
}

void check_affinity(const Field& affinity, Faults& faults) {
  constexpr std::string_view required = "requiredDuringSchedulingIgnoredDuringExecution";
  constexpr std::string_view preferred = "preferredDuringSchedulingIgnoredDuringExecution";
  for (const std::string_view kind : {"podAffinity", "podAntiAffinity", "nodeAffinity"}) {
    const bool is_of_pods = kind != "nodeAffinity";
    for (const Field& wish : affinity[kind][preferred].items()) {
      require(wish["weight"], faults);
      check_range(wish["weight"], 1, 100, faults);
      if (is_of_pods) check_affinity_term(wish["podAffinityTerm"], faults);
    }
    const Field demands = affinity[kind][required];
    if (is_of_pods) {
      for (const Field& term : demands.items()) check_affinity_term(term, faults);
    } else if (demands.present()) {
      require(demands["nodeSelectorTerms"], faults);
    }
  }
}

void check_placement(const Field& spec, Faults& faults) {
  check_labels(spec["nodeSelector"], faults);
  check_affinity(spec["affinity"], faults);
  std::set<std::pair<std::string_view, std::string_view>> spreads;
  for (const Field& spread : spec["topologySpreadConstraints"].items()) {
    for (const char* name : {"maxSkew", "topologyKey", "whenUnsatisfiable"}) require(spread[name], faults);
    check_range(spread["maxSkew"], 1, INT32_MAX, faults);
    check_label_selector(spread["labelSelector"], faults);
    if (!spreads.emplace(spread["topologyKey"].text(), spread["whenUnsatisfiable"].text()).second)
      faults.push_back({spread["topologyKey"].path(), "is used twice"});
  }
  for (const Field& toleration : spec["tolerations"].items()) {
    const bool takes_any_value = toleration["operator"].text() == "Exists";
    if (!takes_any_value || !toleration["key"].text().empty()) check_label_key(toleration["key"], faults);
    const bool compares_numbers = toleration["operator"].text() == "Gt" || toleration["operator"].text() == "Lt";
    if (!compares_numbers) check_label_value(toleration["value"], faults);
    if (compares_numbers && !parse_integer<int64_t>(toleration["value"].text()))
      faults.push_back({toleration["value"].path(), "must be a whole number with operator Gt or Lt"});
    if (takes_any_value && !toleration["value"].text().empty())
      faults.push_back({toleration["value"].path(), "must be empty with operator Exists"});
    if (toleration["tolerationSeconds"].present() && toleration["effect"].text() != "NoExecute")
      faults.push_back({toleration["tolerationSeconds"].path(), "is only for the effect NoExecute"});
  }
}

void check_name_resolution(const Field& spec, Faults& faults) {
  const auto check_address = [&](const Field& field) {
    if (!Address::parse(field.text())) faults.push_back({field.path(), quote(field.text()) + " is not an IP address"});
  };
  const Field config = spec["dnsConfig"];
  if (spec["dnsPolicy"].text() == "None") require(config["nameservers"], faults);
  std::ranges::for_each(config["nameservers"].items(), check_address);
  if (config["nameservers"].items().size() > 3) faults.push_back({config["nameservers"].path(), "takes at most 3"});
  if (config["searches"].items().size() > 32) faults.push_back({config["searches"].path(), "takes at most 32"});
  for (const Field& domain : config["searches"].items()) {
    std::string text = domain.string();
    if (text.ends_with('.')) text.pop_back();
    std::ranges::replace(text, '_', 'x');
    if (domain.text() != "." && !watch::is_dns_subdomain(text))
      faults.push_back({domain.path(), quote(domain.text()) + " is not a domain name in lower case"});
  }
  for (const Field& option : config["options"].items()) require(option["name"], faults);
  for (const Field& alias : spec["hostAliases"].items()) {
    check_address(alias["ip"]);
    for (const Field& name : alias["hostnames"].items()) check_object_name(name, faults);
  }
}

void check_host_ports(const Field& spec, Faults& faults) {
  const bool is_on_host = spec["hostNetwork"].flag();
  std::set<std::tuple<int64_t, std::string_view, std::string_view>> taken;
  for (const Field& container : spec["containers"].items()) {
    for (const Field& port : container["ports"].items()) {
      const int64_t inner = port["containerPort"].integer();
      const int64_t outer = port["hostPort"].integer() == 0 && is_on_host ? inner : port["hostPort"].integer();
      if (is_on_host && outer != inner)
        faults.push_back({port["hostPort"].path(), "must be the containerPort, with hostNetwork"});
      if (outer != 0 && !taken.emplace(outer, port["protocol"].text("TCP"), port["hostIP"].text()).second)
        faults.push_back({port.path(), "uses the same host port as another entry"});
    }
  }
}

void check_init_container(const Field& container, Faults& faults) {
  if (container["restartPolicy"].text() == "Always") return;
  for (const char* name : {"readinessProbe", "livenessProbe", "startupProbe", "lifecycle"}) {
    if (container[name].present())
      faults.push_back({container[name].path(), "is only for an init container with restartPolicy: Always"});
  }
}

}  // namespace

void check_pod_template(const Field& pod, const std::vector<Field>& claims, Faults& faults) {
  const Field spec = pod["spec"];
  check_metadata(pod["metadata"], faults);
  std::set<std::string_view> claimed;
  for (const Field& claim : claims) claimed.insert(claim["metadata"]["name"].text());
  std::set<std::string_view> volumes;
  for (const Field& volume : spec["volumes"].items()) {
    if (claimed.contains(volume["name"].text())) continue;  // The controller replaces it.
    check_unique_label(volume["name"], volumes, faults);
    check_volume(volume, faults);
  }
  volumes.merge(claimed);

  require(spec["containers"], faults);
  std::set<std::string_view> names;
  for (const char* list : {"containers", "initContainers"}) {
    for (const Field& container : spec[list].items()) {
      check_unique_label(container["name"], names, faults);
      check_container(container, volumes, faults);
    }
  }
  for (const Field& container : spec["initContainers"].items()) check_init_container(container, faults);
  check_host_ports(spec, faults);
  check_name_resolution(spec, faults);
  check_placement(spec, faults);
  for (const char* name : {"serviceAccountName", "priorityClassName", "runtimeClassName", "nodeName"})
    check_object_name(spec[name], faults);
  for (const char* id : {"runAsUser", "runAsGroup", "fsGroup"})
    check_range(spec["securityContext"][id], 0, INT32_MAX, faults);
}

void check_claim(const Field& claim, Faults& faults) {
  const Field spec = claim["spec"];
  check_metadata(claim["metadata"], faults);
  require(spec["accessModes"], faults);
  std::set<std::string_view> modes;
  for (const Field& mode : spec["accessModes"].items()) modes.insert(mode.text());
  if (modes.size() > 1 && modes.contains("ReadWriteOncePod"))
    faults.push_back({spec["accessModes"].path(), "cannot combine ReadWriteOncePod with another mode"});
  const Field storage = spec["resources"]["requests"]["storage"];
  require(storage, faults);
  if (storage.present() && (amount_of(storage) == 0 || (storage.json().is_number() && storage.json() < 0)))
    faults.push_back({storage.path(), "must be more than 0"});
  check_object_name(spec["storageClassName"], faults);
  check_label_selector(spec["selector"], faults);
  // The API server silently drops a `dataSource` of a kind that it does not know.
  if (const Field source = spec["dataSourceRef"]; source.present()) {
    require(source["kind"], faults);
    require(source["name"], faults);
  }
}

}  // namespace rollcall::diagnosis
