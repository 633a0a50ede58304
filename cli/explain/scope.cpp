#include "cli/explain/scope.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "watch/objects/from_json.hpp"

namespace rollcall::explanation {
namespace {

using watch::Kind;

watch::Labels own_labels(const watch::Field& object) {
  return object["metadata"]["labels"].labels();
}

diagnosis::Finding not_served(const std::string& cause, std::string fix) {
  return {diagnosis::Finding::Severity::error, "not-served", "the Corefile's " + cause, std::move(fix)};
}

std::vector<watch::Ref> slices_of(const diagnosis::Snapshot& snapshot, const watch::Key& service) {
  std::vector<watch::Ref> slices = snapshot.all(Kind::endpoint_slice, service.ns);
  std::erase_if(slices, [&](const watch::Ref& slice) {
    return own_labels(snapshot.root(slice)).find(watch::label::service_name) != service.name;
  });
  return slices;
}

}  // namespace

bool Scope::watches(const watch::Ref& ref, const watch::Field& object) const {
  const watch::Labels labels = own_labels(object);
  if (ref.kind == Kind::namespace_object)
    return settings.namespaces.empty() && settings.namespace_labels.matches(labels);
  if (!settings.namespaces.empty() && !settings.namespaces.contains(ref.key.ns)) return false;
  if (!settings.labels.matches(labels)) return false;
  if (ref.kind == Kind::endpoint_slice) return settings.watch_slices;
  if (ref.kind != Kind::pod) return ref.kind == Kind::service;
  return settings.watches_every_pod() || (settings.watches_members() && watch::has_member_label(labels));
}

bool Scope::leaves_anything_out() const {
  return !settings.labels.empty() || !settings.namespace_labels.empty() || !settings.watch_slices ||
         !records.namespaces.empty();
}

std::optional<diagnosis::Finding> Scope::why_left_out(const diagnosis::Snapshot& snapshot, const watch::Key& service,
                                                      bool of_endpoint) const {
  const watch::Ref ref{Kind::service, service};
  if (snapshot.find(ref) == nullptr) return std::nullopt;
  if (!records.namespaces.empty() && !records.namespaces.contains(service.ns))
    return not_served("`namespaces` leaves out " + service.ns, "add it there");
  if (const watch::Ref ns{Kind::namespace_object, {"", service.ns}};
      snapshot.find(ns) != nullptr && !settings.namespace_labels.matches(own_labels(snapshot.root(ns)))) {
    return not_served(
        fmt::format("`namespace_labels {}` leaves out {}", settings.namespace_labels.to_string(), ns.to_string()),
        "label the namespace so, or widen the selector");
  }
  const auto is_left_out = [&](const watch::Ref& each) {
    return !settings.labels.matches(own_labels(snapshot.root(each)));
  };
  const auto by_labels = [&](const watch::Ref& each) {
    return not_served(fmt::format("`labels {}` leaves out {}", settings.labels.to_string(), each.to_string()),
                      "label it so, or widen the selector");
  };
  if (is_left_out(ref)) return by_labels(ref);

  const bool needs_endpoints =
      of_endpoint || watch::service_from_json(*snapshot.find(ref)).type == watch::Service::Type::headless;
  if (!needs_endpoints && !records.ignore_empty_services) return std::nullopt;
  if (!settings.watch_slices) return not_served("`noendpoints` leaves out all endpoints", "remove that option");
  const std::vector<watch::Ref> slices = slices_of(snapshot, service);
  if (const auto hidden = std::ranges::find_if(slices, is_left_out); hidden != slices.end()) return by_labels(*hidden);
  if (needs_endpoints) return std::nullopt;
  return not_served("`ignore empty_service` leaves out a Service that has no ready endpoints",
                    "see why its pods are not ready, or remove that option");
}

}  // namespace rollcall::explanation
