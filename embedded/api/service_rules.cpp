#include "embedded/api/service_rules.hpp"

#include <set>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "embedded/api/admission.hpp"

namespace rollcall::embedded {
namespace {

std::string family_of(const Address& address) {
  return address.is_v4() ? "IPv4" : "IPv6";
}

void check_port_names(const Field& ports) {
  std::set<std::string_view> names;
  for (const Field& port : ports.items()) {
    check_dns_label(port["name"]);
    if (!names.insert(port["name"].text()).second) port["name"].fail("each port needs a name of its own");
  }
}

void admit_service_ports(Json& service, bool required) {
  const Field field = Field(service)["spec"]["ports"];
  const auto ports = field.items();
  if (ports.empty() && required) field.fail("is required, unless the Service is headless or an ExternalName");
  check_port_names(field);
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports.size() > 1 && ports[i]["name"].text().empty())
      ports[i]["name"].fail("is required when there are several ports");
    const uint16_t number = ports[i]["port"].required().port();
    Json& port = service["spec"]["ports"][i];
    set_default(port, "protocol", "TCP");
    if (port["targetPort"] == 0) port.erase("targetPort");
    set_default(port, "targetPort", number);
  }
}

void check_external_name(const Field& spec) {
  std::string_view name = spec["externalName"].required().text();
  if (name.ends_with('.')) name.remove_suffix(1);
  if (!watch::is_dns_subdomain(name)) spec["externalName"].fail(quote(name) + " is not a lower-case DNS name");
  if (!spec["clusterIP"].text().empty()) spec["clusterIP"].fail("must be empty for an ExternalName Service");
}

/// Makes `clusterIP` and `clusterIPs` agree, and returns the addresses that the Service asks for.
std::vector<Address> normalize_cluster_ips(Json& service) {
  const Field spec = Field(service)["spec"];
  std::vector<Field> fields = spec["clusterIPs"].items();
  const Field primary = spec["clusterIP"];
  if (fields.empty() && !primary.text().empty()) fields.push_back(primary);
  if (fields.empty()) return {};
  if (primary.text(fields[0].text()) != fields[0].text()) fields[0].fail("must equal clusterIP");

  std::vector<Address> addresses;
  Json texts = Json::array();
  for (const Field& field : fields) {
    texts.push_back(field.text());
    if (field.text() == "None" && fields.size() == 1) break;
    if (!Address::parse(field.text())) field.fail(quote(field.text()) + " is neither an IP address nor None");
    addresses.push_back(field.address());
  }
  service["spec"]["clusterIP"] = texts[0];
  service["spec"]["clusterIPs"] = texts;
  return addresses;
}

/// The embedded cluster is dual-stack, with IPv4 first.
void normalize_families(Json& service, const std::vector<Address>& addresses) {
  const Field spec = Field(service)["spec"];
  std::vector<std::string> families;
  for (const Field& family : spec["ipFamilies"].items()) families.emplace_back(family.choice({"IPv4", "IPv6"}));
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (i == families.size()) families.push_back(family_of(addresses[i]));
    if (families[i] != family_of(addresses[i])) spec["ipFamilies"].fail("does not match the cluster IPs");
  }
  if (families.size() > 2 || (families.size() == 2 && families[0] == families[1])) {
    spec[addresses.size() > 1 ? "clusterIPs" : "ipFamilies"].fail("may have one of each family at most");
  }

  const Field policy = spec["ipFamilyPolicy"];
  const bool single = policy.choice({"SingleStack", "PreferDualStack", "RequireDualStack"}) == "SingleStack";
  if (single && policy.present() && families.size() == 2) policy.fail("must be dual-stack, with two families");
  // A dump from a single-stack cluster may prefer two families and yet have one.
  const bool dumped = !Field(service)["metadata"]["uid"].text().empty() && !families.empty();
  if (families.empty()) families.emplace_back("IPv4");
  if (!single && !dumped && families.size() == 1) families.emplace_back(families[0] == "IPv4" ? "IPv6" : "IPv4");
  service["spec"]["ipFamilies"] = families;
}

}  // namespace

void admit_service(Json& service) {
  const Field spec = Field(service)["spec"].required();
  const std::string_view type = spec["type"].choice({"ClusterIP", "NodePort", "LoadBalancer", "ExternalName"});
  service["spec"]["type"] = type;
  if (type == "ExternalName") {
    check_external_name(spec);
    return admit_service_ports(service, false);
  }
  normalize_families(service, normalize_cluster_ips(service));
  const bool headless = spec["clusterIP"].text() == "None";
  if (headless && type != "ClusterIP") spec["clusterIP"].fail("may be None only for type ClusterIP");
  admit_service_ports(service, !headless);
}

void admit_slice(Json& slice) {
  const Field root(slice);
  const std::string_view type = root["addressType"].required().choice({"IPv4", "IPv6", "FQDN"});
  check_port_names(root["ports"]);
  for (const Field& endpoint : root["endpoints"].items()) {
    check_dns_label(endpoint["hostname"]);
    const auto addresses = endpoint["addresses"].items();
    if (addresses.empty()) endpoint["addresses"].fail("needs at least one address");
    for (const Field& address : addresses) {
      if (type != "FQDN" && family_of(address.address()) != type)
        address.fail("is not an " + std::string(type) + " address");
    }
  }
}

}  // namespace rollcall::embedded
