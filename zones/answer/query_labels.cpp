#include "base/text.hpp"
#include "zones/answer/cluster_zone.hpp"

namespace rollcall::zones {

void ClusterZone::add_metadata(dns::Exchange& exchange) const {
  auto& metadata = exchange.request.metadata;
  const Catalog::View view(*catalog_, exchange.worker.index);
  // Only a handler that reads these labels depends on the client, and metadata_value() notes that.
  if (const PodRecord* pod = view.find_only_pod(exchange.request.client_for_bookkeeping().address);
      pod != nullptr && pod->details) {
    metadata["kubernetes/client-namespace"] = pod->ns;
    for (const auto& [key, value] : pod->details->pairs())
      metadata[key.empty() ? "kubernetes/client-pod-name" : "kubernetes/client-label/" + std::string(key)] = value;
  }

  dns::NameView name = exchange.query.question().name;
  const auto zone = options_.zones.match(name);
  if (!zone) return;
  // The labels before the zone, from right to left.
  std::vector<std::string_view> labels;
  for (; name != *zone; name = name.parent()) labels.insert(labels.begin(), name.first_label());
  if (labels.size() == 1 && (labels[0] == "svc" || labels[0] == "pod")) labels.clear();
  const size_t count = labels.size();
  const bool is_zonal = options_.zonal && count > 5 && labels[3] == "_zone";
  if ((count > 0 && labels[0] != "svc" && labels[0] != "pod") || (count > 5 && !is_zonal)) {
    metadata["kubernetes/parse-error"] = "invalid query name";
    return;
  }
  labels.resize(std::max<size_t>(count, 5));
  const bool is_member = options_.imported && count == 5 && !labels[3].starts_with('_') && !labels[4].starts_with('_');
  const auto port_part = [&](size_t i) {
    return count == 5 && !is_member ? labels[i].substr(labels[i].starts_with('_') ? 1 : 0) : "";
  };
  metadata["kubernetes/kind"] = labels[0];
  metadata["kubernetes/namespace"] = labels[1];
  metadata["kubernetes/service"] = labels[2];
  metadata["kubernetes/endpoint"] = count == 4 || is_member ? labels[count - 1] : "";
  metadata["kubernetes/protocol"] = port_part(3);
  metadata["kubernetes/port-name"] = port_part(4);
  if (is_member) metadata["kubernetes/cluster"] = labels[3];
  if (is_zonal) metadata["kubernetes/zone"] = join({labels.rbegin(), labels.rend() - 5}, ".");
}

}  // namespace rollcall::zones
