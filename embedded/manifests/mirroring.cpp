#include "embedded/manifests/mirroring.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "embedded/api/admission.hpp"

namespace rollcall::embedded {
namespace {

constexpr const char* manager_label = "endpointslice.kubernetes.io/managed-by";
constexpr std::string_view mirroring_controller = "endpointslicemirroring-controller.k8s.io";

Json mirrored_endpoints(const Field& subset, bool v4) {
  Json endpoints = Json::array();
  for (const auto& [list, ready] : {std::pair{"addresses", true}, {"notReadyAddresses", false}}) {
    for (const Field& entry : subset[list].items()) {
      if (entry["ip"].required().address().is_v4() != v4) continue;
      check_dns_label(entry["hostname"]);
      Json endpoint{{"addresses", Json::array({entry["ip"].text()})}, {"conditions", {{"ready", ready}}}};
      for (const char* name : {"hostname", "targetRef"}) {
        if (entry[name].present()) endpoint[name] = entry[name].json();
      }
      endpoints.push_back(std::move(endpoint));
    }
  }
  return endpoints;
}

}  // namespace

std::vector<Json> mirrored_slices(const Json& object) {
  const Field root(object);
  const Field metadata = root["metadata"];
  if (root["kind"].text() != "Endpoints" || root["apiVersion"].text() != "v1" ||
      metadata["labels"]["endpointslice.kubernetes.io/skip-mirror"].text() == "true")
    return {};
  // Endpoints dumped from a cluster are not mirrored, since the dump includes the cluster's own slices.
  if (!metadata["uid"].text().empty()) return {};

  const std::string_view name = metadata["name"].required().text();
  std::vector<Json> slices;
  for (const Field& subset : root["subsets"].items()) {
    for (const Field& port : subset["ports"].items()) port["port"].required().port();
    for (const bool v4 : {true, false}) {
      Json endpoints = mirrored_endpoints(subset, v4);
      if (endpoints.empty()) continue;
      slices.push_back({{"apiVersion", info(Kind::endpoint_slice).api_version},
                        {"kind", "EndpointSlice"},
                        {"metadata",
                         {{"name", fmt::format("{}-mirror-{}", name, slices.size())},
                          {"namespace", metadata["namespace"].text()},
                          {"labels", {{watch::label::service_name, name}, {manager_label, mirroring_controller}}}}},
                        {"addressType", v4 ? "IPv4" : "IPv6"},
                        {"ports", subset["ports"].present() ? subset["ports"].json() : Json::array()},
                        {"endpoints", std::move(endpoints)}});
    }
  }
  return slices;
}

std::vector<std::string> drop_overwritten_mirrors(std::map<Ref, Manifest>& manifests) {
  std::vector<std::string> warnings;
  std::erase_if(manifests, [&](const auto& entry) {
    if (entry.first.kind != Kind::endpoint_slice) return false;
    const Field labels = Field(entry.second.object)["metadata"]["labels"];
    if (labels[manager_label].text() != mirroring_controller) return false;
    const auto service =
        manifests.find({Kind::service, {entry.first.key.ns, labels[watch::label::service_name].string()}});
    if (service == manifests.end() || Field(service->second.object)["spec"]["selector"].labels().empty()) return false;
    warnings.push_back(fmt::format("{}: {} has a selector, so these Endpoints are not used",
                                   entry.second.origin.place_of().to_string(), service->first.to_string()));
    return true;
  });
  return warnings;
}

}  // namespace rollcall::embedded
