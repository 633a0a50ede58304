#include "cli/fleet/instance.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::fleet {
namespace {

using watch::Field;

std::string workload_of(const Field& metadata) {
  const std::string ns = metadata["namespace"].string();
  const std::string hash = "-" + metadata["labels"]["pod-template-hash"].string();
  for (const Field& owner : metadata["ownerReferences"].items()) {
    if (!owner["controller"].flag()) continue;
    const std::string name = owner["name"].string();
    if (owner["kind"].text() == "ReplicaSet" && name.ends_with(hash))
      return ns + "/deployment/" + name.substr(0, name.size() - hash.size());
    return ns + "/" + to_lower(owner["kind"].text()) + "/" + name;
  }
  return ns + "/pod/" + metadata["name"].string();
}

/// Finds the DNS server's container. Its image may have any name, and injected containers may come before it.
Field server_container(const Field& spec) {
  const std::vector<Field> containers = watch::running_containers(spec);
  if (containers.empty()) spec["containers"].fail("is empty");
  return *std::ranges::max_element(containers, {}, [](const Field& container) {
    const std::string_view name = container["name"].text();
    const std::string_view image = container["image"].text();
    const bool has_usual_name = name == "rollcall" || name == "coredns" || name == "node-cache" || name == "dns";
    return std::pair(image.find("rollcall", image.rfind('/') + 1) != std::string_view::npos, has_usual_name);
  });
}

std::optional<Field> status_of_container(const Field& status, const std::string& name) {
  for (const char* list : {"containerStatuses", "initContainerStatuses"}) {
    for (const Field& container : status[list].items()) {
      if (container["name"].text() == name) return container;
    }
  }
  return std::nullopt;
}

}  // namespace

Instance Instance::from_pod(const Field& pod) {
  Instance instance;
  instance.pod = watch::key_from_json(pod);
  instance.node = pod["spec"]["nodeName"].text();
  instance.workload = workload_of(pod["metadata"]);
  const Field container = server_container(pod["spec"]);
  instance.container = container["name"].text();
  instance.image = container["image"].text();
  instance.addresses = watch::pod_from_json(pod).addresses;
  instance.is_on_host_network = pod["spec"]["hostNetwork"].flag();
  instance.has_kube_dns_label = pod["metadata"]["labels"]["k8s-app"].text() == "kube-dns";

  const std::optional<Field> status = status_of_container(pod["status"], instance.container);
  if (status) instance.image_id = (*status)["imageID"].text();
  if (status && (*status)["state"]["running"].present()) return instance;
  std::string_view reason = instance.node.empty() ? "it has no node" : pod["status"]["phase"].text("Pending");
  if (status)
    reason = (*status)["state"]["waiting"]["reason"].text((*status)["state"]["terminated"]["reason"].text(reason));
  instance.outcome = Outcome::unanswered;
  instance.failure =
      reason == "Running" ? "its kubelet has not reported its container" : "not running: " + std::string(reason);
  return instance;
}

watch::Json Instance::to_json() const {
  return {{"pod", pod.to_string()}, {"node", node}, {"workload", workload}};
}

}  // namespace rollcall::fleet
