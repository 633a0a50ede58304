#include "zones/publish/saved_objects.hpp"

#include <unordered_set>

#include <fmt/format.h>

namespace rollcall::zones {
namespace {

void for_each_pod_to_save(const JoinedObjects& objects, const TenantDirectory* tenants,
                          const std::function<void(watch::Change)>& visit) {
  std::unordered_set<uint64_t> saved;
  const auto save = [&](const watch::Key& key, watch::Pod pod) {
    if (tenants != nullptr) saved.insert(TenantDirectory::digest_of(key));
    visit({{watch::Kind::pod, key}, std::move(pod)});
  };
  for (const auto& [key, entry] : objects.pods) {
    // A StatefulSet member that has `pod_records` is saved by the next loop, with more of its fields.
    const bool saved_as_member = objects.are_pods_trusted && objects.owner_of_member(key) != nullptr;
    if (!entry.addresses[0] || saved_as_member) continue;
    watch::Pod pod{{}, "", "", {*entry.addresses[0]}};
    if (entry.addresses[1]) pod.addresses.push_back(*entry.addresses[1]);
    pod.is_on_host_network = entry.is_on_host_network;
    if (entry.declares_dns_port) pod.declare_dns_port();
    save(key, std::move(pod));
  }
  for (const auto& [key, entry] : objects.services) {
    if (!objects.are_pods_trusted || !entry.inputs.members) continue;
    entry.inputs.members->for_each(key.name, [&, &ns = key.ns](const std::string& name, const watch::Pod& pod) {
      save({ns, name}, pod);
    });
  }
  if (tenants == nullptr) return;
  // The tenant directory does not keep pods' names, so its pods are saved under names that no real pod can have.
  tenants->for_each_pod([&](const std::string& ns, uint64_t digest, watch::Pod pod) {
    if (!saved.contains(digest)) visit({{watch::Kind::pod, {ns, fmt::format("_{:x}", digest)}}, std::move(pod)});
  });
}

}  // namespace

void for_each_object_to_save(const Publisher& publisher, const std::function<void(watch::Change)>& visit) {
  using watch::Kind;
  const JoinedObjects& objects = publisher.objects();
  for (const auto& [name, labels] : objects.namespaces)
    visit({{Kind::namespace_object, {"", name}}, watch::Namespace{labels}});
  for_each_pod_to_save(objects, publisher.catalog().tenants.get(), visit);
  for (const auto& [key, entry] : objects.services) {
    const ServiceInputs& inputs = entry.inputs;
    const std::string& ns = key.ns;
    if (inputs.service) visit({{Kind::service, key}, *inputs.service});
    const MemberPods* members = objects.are_pods_trusted ? inputs.members.get() : nullptr;

    for (const auto& [name, slice] : inputs.slices) {
      // Deleted members are not saved, so neither are the endpoints that they hide.
      watch::EndpointSlice kept{.service = slice.service, .ports = slice.ports, .version = slice.version};
      for (const watch::Endpoint& endpoint : slice.endpoints) {
        if (members == nullptr || !members->was_deleted(endpoint)) kept.endpoints.push_back(endpoint);
      }
      visit({{Kind::endpoint_slice, {ns, name}}, std::move(kept)});
    }
  }
}

}  // namespace rollcall::zones
