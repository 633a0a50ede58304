// What the API server would refuse in a container.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "diagnosis/validity/validity.hpp"

namespace rollcall::diagnosis {
namespace {

/// Checks the action of a probe or a lifecycle hook.
void check_handler(const Field& owner, std::initializer_list<const char*> kinds, Faults& faults) {
  if (!owner.present()) return;
  if (std::ranges::count_if(kinds, [&](const char* kind) { return owner[kind].present(); }) != 1)
    faults.push_back({owner.path(), "needs exactly one of " + join({kinds.begin(), kinds.end()}, ", ")});
  if (owner["exec"].present()) require(owner["exec"]["command"], faults);
  for (const char* kind : {"httpGet", "tcpSocket", "grpc"}) {
    if (!owner[kind].present()) continue;
    require(owner[kind]["port"], faults);
    check_port(owner[kind]["port"], faults);
  }
}

void check_probes(const Field& container, Faults& faults) {
  for (const std::string_view name : {"readinessProbe", "livenessProbe", "startupProbe"}) {
    const Field probe = container[name];
    check_handler(probe, {"exec", "httpGet", "tcpSocket", "grpc"}, faults);
    for (const char* number : {"initialDelaySeconds", "timeoutSeconds", "periodSeconds", "failureThreshold"})
      check_range(probe[number], 0, INT32_MAX, faults);
    check_range(probe["successThreshold"], 0, name == "readinessProbe" ? INT32_MAX : 1, faults);
  }
  for (const char* hook : {"postStart", "preStop"})
    check_handler(container["lifecycle"][hook], {"exec", "httpGet", "tcpSocket", "sleep"}, faults);
}

void check_value_source(const Field& source, Faults& faults) {
  if (!source.present()) return;
  if (source.members().size() != 1) faults.push_back({source.path(), "needs exactly one source, such as fieldRef"});
  constexpr std::array fields{
      "metadata.name",           "metadata.namespace", "metadata.uid",   "spec.nodeName", "spec.host",
      "spec.serviceAccountName", "status.hostIP",      "status.hostIPs", "status.podIP",  "status.podIPs"};
  const Field path = source["fieldRef"]["fieldPath"];
  const bool is_one_key =
      (path.text().starts_with("metadata.labels['") || path.text().starts_with("metadata.annotations['")) &&
      path.text().ends_with("']");
  if (source["fieldRef"].present() && !is_one_key && std::ranges::count(fields, path.text()) == 0)
    faults.push_back(
        {path.path(),
         "must be a field that is available to environment variables, such as metadata.name or status.podIP"});
  for (const char* kind : {"configMapKeyRef", "secretKeyRef"}) {
    if (!source[kind].present()) continue;
    require(source[kind]["name"], faults);
    check_object_name(source[kind]["name"], faults);
    check_data_key(source[kind]["key"], faults);
  }
}

void check_variables(const Field& container, Faults& faults) {
  for (const Field& variable : container["env"].items()) {
    require(variable["name"], faults);
    check_value_source(variable["valueFrom"], faults);
    if (!variable["value"].text().empty() && variable["valueFrom"].present())
      faults.push_back({variable["valueFrom"].path(), "cannot be set together with value"});
  }
  for (const Field& source : container["envFrom"].items()) {
    const bool is_secret = source["secretRef"].present();
    if (is_secret == source["configMapRef"].present()) {
      faults.push_back({source.path(), "needs exactly one of configMapRef and secretRef"});
      continue;
    }
    const Field name = source[is_secret ? "secretRef" : "configMapRef"]["name"];
    require(name, faults);
    if (!name.text().ends_with('-')) check_object_name(name, faults);  // The API server takes it as a prefix.
  }
}

void check_mounts(const Field& container, const std::set<std::string_view>& volumes, Faults& faults) {
  std::set<std::string_view> paths;
  for (const auto& [list, place] : {std::pair{"volumeMounts", "mountPath"}, {"volumeDevices", "devicePath"}}) {
    for (const Field& mount : container[list].items()) {
      if (!volumes.contains(mount["name"].text()))
        faults.push_back(
            {mount["name"].path(), "there is no volume or volumeClaimTemplate called " + quote(mount["name"].text())});
      require(mount[place], faults);
      if (!paths.insert(mount[place].text()).second) faults.push_back({mount[place].path(), "is mounted twice"});
      check_relative_path(mount["subPath"], faults);
    }
  }
}

void check_container_ports(const Field& container, Faults& faults) {
  std::set<std::string_view> names;
  for (const Field& port : container["ports"].items()) {
    require(port["containerPort"], faults);
    check_port(port["containerPort"], faults);
    check_range(port["hostPort"], 0, UINT16_MAX, faults);
    check_port(port["name"], faults);
    if (!port["name"].text().empty() && !names.insert(port["name"].text()).second)
      faults.push_back({port["name"].path(), "is used twice"});
  }
}

bool is_more(const Field& amount, const Field& limit) {
  if (!amount_of(amount) || !amount_of(limit)) return false;
  if (amount_of(amount) != amount_of(limit)) return amount_of(amount) > amount_of(limit);
  // amount_of() rounds up to whole numbers, so it cannot tell 500m from 200m.
  const auto millis = [](const Field& field) {
    return field.is_text() && field.text().ends_with('m')
               ? parse_integer<int64_t>(field.text().substr(0, field.text().size() - 1))
               : std::nullopt;
  };
  return millis(limit) && millis(amount) > millis(limit);
}

void check_resources(const Field& resources, Faults& faults) {
  for (const char* side : {"requests", "limits"}) {
    for (const auto& [name, amount] : resources[side].members()) {
      const bool is_known = name == "cpu" || name == "memory" || name == "ephemeral-storage" ||
                            name.starts_with("hugepages-") || name.find('/') != std::string::npos;
      if (!is_known) faults.push_back({amount.path(), "is not a container's resource, such as cpu or memory"});
      if (amount.present() && amount.json().is_number() && amount.json() < 0)
        faults.push_back({amount.path(), "may not be negative"});
    }
  }
  for (const auto& [name, request] : resources["requests"].members()) {
    if (is_more(request, resources["limits"][name])) faults.push_back({request.path(), "is more than its limit"});
  }
}

}  // namespace

void check_container(const Field& container, const std::set<std::string_view>& volumes, Faults& faults) {
  require(container["image"], faults);
  check_mounts(container, volumes, faults);
  check_container_ports(container, faults);
  check_variables(container, faults);
  check_probes(container, faults);
  check_resources(container["resources"], faults);
  const Field security = container["securityContext"];
  for (const char* id : {"runAsUser", "runAsGroup"}) check_range(security[id], 0, INT32_MAX, faults);
  if (security["privileged"].flag() && !security["allowPrivilegeEscalation"].flag(true))
    faults.push_back({security["allowPrivilegeEscalation"].path(), "cannot be false in a privileged container"});
}

}  // namespace rollcall::diagnosis
