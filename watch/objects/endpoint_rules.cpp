#include "watch/objects/endpoint_rules.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace rollcall::watch {

bool selects(const Service& service, const Labels& pod_labels) {
  return service.type != Service::Type::external_name && !service.selector.empty() &&
         pod_labels.include(service.selector);
}

PodEndpoint endpoint_of(const Pod& pod, const Service& service, std::string_view service_name) {
  PodEndpoint endpoint;
  endpoint.serving = pod.ready;
  endpoint.terminating = pod.deletion.has_value();
  endpoint.ready = service.publish_not_ready || (endpoint.serving && !endpoint.terminating);
  if (pod.subdomain == service_name) endpoint.hostname = pod.hostname;
  if (pod.has_finished()) return endpoint;

  for (const Address& address : pod.addresses) {
    if (address.is_v4() ? service.has_ipv4 : service.has_ipv6) endpoint.addresses.push_back(address);
  }
  for (const ServicePort& wanted : service.ports) {
    const auto named = std::find_if(pod.ports.begin(), pod.ports.end(), [&](const Port& port) {
      return !port.name.empty() && port.name == wanted.target_name && port.protocol == wanted.port.protocol;
    });
    const uint16_t number = named != pod.ports.end() ? named->number : wanted.target_number;
    if (number != 0) endpoint.ports.push_back({wanted.port.name, wanted.port.protocol, number});
  }
  return endpoint;
}

std::optional<Ordinal> Ordinal::of(std::string_view pod_name) {
  const size_t dash = pod_name.rfind('-');
  const auto number = dash == std::string_view::npos ? std::nullopt : parse_integer<int>(pod_name.substr(dash + 1));
  return number ? std::optional(Ordinal{pod_name.substr(0, dash), *number}) : std::nullopt;
}

}  // namespace rollcall::watch
