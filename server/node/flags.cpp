#include "server/node/flags.hpp"

#include <net/if.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::node {
namespace {

[[noreturn]] void refuse_flag(const std::string& flag, std::string_view text, const std::string& wanted) {
  throw InputError(flag + ": " + quote(text) + " is not " + wanted);
}

/// node-cache multiplies its duration by a second, so manifests in the field say `60ns` for a minute.
Duration read_sync_interval(std::string_view text) {
  const auto seconds = parse_integer<uint16_t>(text.substr(0, text.size() - (text.ends_with("ns") ? 2 : 0)));
  const Duration interval = seconds ? 1s * *seconds : parse_duration(text).value_or(0s);
  if (interval < 10ms) refuse_flag("-syncinterval", text, "a duration such as 60s");
  return interval;
}

}  // namespace

Flags::Flags(FlagTexts texts, uint16_t port)
    : given(std::move(texts)),
      dns_port(port),
      health_port(parse_integer<uint16_t>(given.health_port).value_or(0)),
      sync_interval(read_sync_interval(given.sync_interval)) {
  for (const std::string_view text : split(given.local_ips, ", ")) {
    const auto address = Address::parse(text);
    if (!address || address->is_unspecified()) refuse_flag("-localip", text, "an IP address");
    if (std::ranges::count(addresses, *address) == 0) addresses.push_back(*address);
  }
  if (addresses.empty()) throw InputError("node-cache's flags need -localip with at least one address");
  if (health_port == 0) refuse_flag("-health-port", given.health_port, "a port from 1 to 65535");
  if (given.interface.empty() || given.interface.size() >= IF_NAMESIZE)
    refuse_flag("-interfacename", given.interface, "a name of 1 to 15 bytes");

  // It becomes one word of the Corefile, where `prometheus` checks the rest.
  if (given.prometheus_address.find(':') == std::string::npos ||
      given.prometheus_address.find_first_of(" \t\r\n{}#\"") != std::string::npos)
    refuse_flag("-prometheus-listen-address", given.prometheus_address, "an address such as :9253");

  const auto metrics = SocketAddress::parse(given.metrics_address, 0);
  if (!metrics || metrics->port == 0)
    refuse_flag("-metrics-listen-address", given.metrics_address, "an address such as 0.0.0.0:9353");
  metrics_address = {metrics->address.is_unspecified() ? Address::any_v6() : metrics->address, metrics->port};
}

std::string Flags::upstream_variable() const {
  std::string variable = to_upper(given.upstream_service) + "_SERVICE_HOST";
  std::ranges::replace(variable, '-', '_');
  return variable;
}

}  // namespace rollcall::node
