#include "server/node/corefile_template.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"
#include "watch/objects/objects.hpp"

namespace rollcall::node {
namespace {

template <typename Value>
Value read_json_file(const std::string& path, const std::string& example) {
  const std::string text = FileVersion::of(path) == FileVersion() ? "" : read_text_file(path, 1 << 20);
  try {
    return trim(text).empty() ? Value() : nlohmann::json::parse(text).get<Value>();
  } catch (const nlohmann::json::exception& error) {
    throw InputError({path}, "this is not JSON such as " + example + ": " + printable(error.what()));
  }
}

/// What goes into a Corefile must not be able to end its line or its block.
void check_servers(const std::string& path, const std::vector<std::string>& servers) {
  for (const std::string& server : servers) {
    if (!SocketAddress::parse(server, 53)) throw InputError({path}, quote(server) + " is not an IP address");
  }
}

void replace_all(std::string& text, std::string_view word, std::string_view value) {
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + value.size()))
    text.replace(at, word.size(), value);
}

}  // namespace

KubeDnsSettings KubeDnsSettings::read(const std::string& folder) {
  const std::string stubs_path = folder + "/stubDomains";
  const std::string upstreams_path = folder + "/upstreamNameservers";
  KubeDnsSettings settings{read_json_file<decltype(stub_domains)>(stubs_path, R"({"corp.example": ["192.0.2.1"]})"),
                           read_json_file<decltype(upstreams)>(upstreams_path, R"(["192.0.2.1"])")};
  check_servers(upstreams_path, settings.upstreams);
  for (const auto& [domain, servers] : settings.stub_domains) {
    if (!watch::is_dns_subdomain(to_lower(domain.substr(0, domain.size() - (domain.ends_with('.') ? 1 : 0)))))
      throw InputError({stubs_path}, quote(domain) + " is not a domain");
    if (servers.empty()) throw InputError({stubs_path}, quote(domain) + " has no server");
    check_servers(stubs_path, servers);
  }
  return settings;
}

std::string fill_in_corefile(std::string base, const Flags& flags, const KubeDnsSettings& kube_dns,
                             const Environment& environment) {
  std::vector<std::string> own;
  for (const Address& address : flags.addresses) own.push_back(address.to_string());
  // Where a port follows, as in `health`, only one address can be filled in.
  replace_all(base, "__PILLAR__LOCAL__DNS__:", flags.addresses[0].is_v4() ? own[0] + ":" : "[" + own[0] + "]:");
  replace_all(base, "__PILLAR__LOCAL__DNS__", join(own, " "));
  replace_all(base, "__PILLAR__DNS__SERVER__", "");
  replace_all(base, "__PROMETHEUS__ENDPOINT__", flags.given.prometheus_address);

  // As in node-cache, servers of the user's choice are not assumed to take TCP.
  if (!kube_dns.upstreams.empty())
    replace_all(base, "__PILLAR__UPSTREAM__SERVERS__ {\n            force_tcp\n    }",
                "__PILLAR__UPSTREAM__SERVERS__\n\n");
  replace_all(base, "__PILLAR__UPSTREAM__SERVERS__",
              kube_dns.upstreams.empty() ? "/etc/resolv.conf" : join(kube_dns.upstreams, " "));

  const std::string variable = flags.upstream_variable();
  if (base.find("__PILLAR__CLUSTER__DNS__") != std::string::npos && !Address::parse(environment.get(variable)))
    throw InputError(
        {flags.given.base_corefile},
        fmt::format("__PILLAR__CLUSTER__DNS__ needs an address in {}, which Kubernetes sets if the Service "
                    "{} (-upstreamsvc) is in this pod's namespace when it starts",
                    printable(variable), quote(flags.given.upstream_service)));
  replace_all(base, "__PILLAR__CLUSTER__DNS__", environment.get(variable));

  for (const auto& [domain, servers] : kube_dns.stub_domains)
    base += fmt::format("\n{}:{} {{\n    errors\n    cache 30\n    bind {}\n    forward . {}\n}}\n", domain,
                        flags.dns_port, join(own, " "), join(servers, " "));
  return base;
}

}  // namespace rollcall::node
