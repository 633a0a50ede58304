#include "embedded/manifests/cluster_ips.hpp"

#include <nlohmann/json.hpp>

#include "watch/objects/from_json.hpp"

namespace rollcall::embedded {
namespace {

constexpr uint32_t range_size = 1 << 20;
/// Like the API server, leave the bottom of the range to those who pick their own address.
constexpr uint32_t reserved = 256;

using Owners = std::map<Address, const Manifest*>;

Address address_at(uint32_t offset, bool v4) {
  std::string bytes(Address::parse(v4 ? "10.96.0.0" : "fd00:96::").value().bytes());
  for (auto byte = bytes.rbegin(); offset != 0; ++byte, offset >>= 8)
    *byte = static_cast<char>(static_cast<uint8_t>(*byte) | offset);
  return Address::from_bytes(bytes);
}

Address free_address(const Manifest& service, bool v4, const Owners& owners) {
  constexpr uint32_t choices = range_size - reserved - 1;
  const uint64_t start = watch::digest_uid(service.ref.key.to_string()) % choices;
  for (uint32_t step = 0; step < choices; ++step) {
    const Address address = address_at(static_cast<uint32_t>(reserved + (start + step) % choices), v4);
    if (!owners.contains(address)) return address;
  }
  service.fail(FieldError("spec.clusterIP", "the range of cluster IPs is full"));
}

struct MissingIp {
  Manifest* service;
  bool v4;
  std::optional<Address> address = {};
};

/// Records the addresses that `service` specifies, and adds those that it lacks to `needs`.
void register_addresses(Manifest& service, Owners& owners, std::vector<MissingIp>& needs) {
  const Field spec = Field(service.object)["spec"];
  if (spec["type"].text() == "ExternalName" || spec["clusterIP"].text() == "None") return;
  const auto named = spec["clusterIPs"].items();
  for (const Field& field : named) {
    const auto [owner, is_new] = owners.emplace(field.address(), &service);
    if (is_new) continue;
    const Manifest& other = *owner->second;
    service.fail(FieldError("spec.clusterIP", field.string() + " already belongs to " + other.ref.to_string() + " at " +
                                                  other.origin.place_of().to_string()));
  }
  const auto families = spec["ipFamilies"].items();
  for (size_t i = named.size(); i < families.size(); ++i) needs.push_back({&service, families[i].text() == "IPv4"});
}

}  // namespace

void ClusterIps::assign(ManifestSet& manifests) {
  Owners owners;
  std::vector<MissingIp> needs;
  for (auto& [ref, manifest] : manifests) {
    if (ref.kind == Kind::service) register_addresses(manifest, owners, needs);
  }
  // Earlier allocations come before new ones, so that adding a Service never moves another.
  for (MissingIp& need : needs) {
    const auto earlier = allocated_.find({need.service->ref.key, need.v4});
    if (earlier != allocated_.end() && owners.emplace(earlier->second, need.service).second)
      need.address = earlier->second;
  }

  allocated_.clear();
  for (const MissingIp& need : needs) {
    const Address address = need.address ? *need.address : free_address(*need.service, need.v4, owners);
    owners.emplace(address, need.service);
    allocated_.insert_or_assign(allocated_.end(), {need.service->ref.key, need.v4}, address);

    Json service = need.service->object.unpack();
    Json& spec = service["spec"];
    spec["clusterIPs"].push_back(address.to_string());
    spec["clusterIP"] = spec["clusterIPs"][0];
    need.service->object = PackedDocument(service);
  }
}

}  // namespace rollcall::embedded
