#include "controllers/stateful_set/template_defaults.hpp"

#include <nlohmann/json.hpp>

namespace rollcall::controllers {
namespace {

/// The constant defaults of a pod template, by the name of the field or list that holds them.
const Json& constant_defaults() {
  static const Json defaults = [] {
    Json table = Json::parse(R"({
      "spec": {"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
               "securityContext": {}, "terminationGracePeriodSeconds": 30, "volumeMode": "Filesystem"},
      "containers": {"resources": {}, "terminationMessagePath": "/dev/termination-log",
                     "terminationMessagePolicy": "File"},
      "ports": {"protocol": "TCP"},
      "livenessProbe": {"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3},
      "httpGet": {"path": "/", "scheme": "HTTP"},
      "grpc": {"service": ""},
      "fieldRef": {"apiVersion": "v1"},
      "resourceFieldRef": {"divisor": "0"},
      "fileKeyRef": {"optional": false},
      "volumes": {"emptyDir": {}},
      "configMap": {"defaultMode": 420},
      "serviceAccountToken": {"expirationSeconds": 3600},
      "hostPath": {"type": ""},
      "volumeClaimTemplate": {"metadata": {}},
      "iscsi": {"iscsiInterface": "default"},
      "rbd": {"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"},
      "azureDisk": {"cachingMode": "ReadWrite", "fsType": "ext4", "kind": "Shared", "readOnly": false},
      "scaleIO": {"fsType": "xfs", "storageMode": "ThinProvisioned"}})");
    table["initContainers"] = table.at("containers");
    for (const char* probe : {"readinessProbe", "startupProbe"}) table[probe] = table.at("livenessProbe");
    for (const char* volume : {"secret", "downwardAPI", "projected"}) table[volume] = table.at("configMap");
    return table;
  }();
  return defaults;
}

std::string_view default_pull_policy(std::string_view image) {
  const size_t digest = image.find('@');
  std::string_view name = image.substr(0, digest);
  name.remove_prefix(name.rfind('/') + 1);  // A registry's port is not a tag.
  const bool is_unversioned = digest == std::string_view::npos && name.find(':') == std::string_view::npos;
  return is_unversioned || name.ends_with(":latest") ? "Always" : "IfNotPresent";
}

/// `object` is the value of the field `parent`, or an item of that list.
bool has_default_value(const std::string& parent, const Json& object, const std::string& field) {
  const Json& value = object.at(field);
  const auto text = [&](std::string_view name) { return Field(object)[name].text(); };
  if ((parent == "containers" || parent == "initContainers") && field == "imagePullPolicy")
    return text(field) == default_pull_policy(text("image"));
  if (parent == "image" && field == "pullPolicy") return text(field) == default_pull_policy(text("reference"));
  const auto defaults = constant_defaults().find(parent);
  return defaults != constant_defaults().end() && defaults->contains(field) && defaults->at(field) == value;
}

bool adds_only_defaults(const std::string& parent, const Json& stored, const Json& served) {
  if (stored.is_array() && served.is_array())
    return std::ranges::equal(stored, served, std::bind_front(adds_only_defaults, parent));
  if (!stored.is_object() || !served.is_object()) return stored == served;
  size_t shared = 0;
  for (const auto& [field, value] : served.items()) {
    const bool is_stored = stored.contains(field);
    shared += is_stored ? 1 : 0;
    if (!(is_stored ? adds_only_defaults(field, stored.at(field), value) : has_default_value(parent, served, field)))
      return false;
  }
  return shared == stored.size();
}

}  // namespace

bool differs_only_by_defaults(const Json& stored, const Json& served) {
  return adds_only_defaults("", stored, served);
}

}  // namespace rollcall::controllers
