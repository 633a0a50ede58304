#include "server/config/unsupported.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace rollcall::config {
namespace {

std::string suggest(const std::string& name, const std::vector<std::string>& known) {
  const std::string meant = std::ranges::count(known, to_lower(name)) > 0 ? to_lower(name) : nearest(name, known);
  return meant.empty() ? "" : "; did you mean " + meant + "?";
}

}  // namespace

std::string advice_on_directive(const corefile::Directive& line, const std::vector<std::string>& known) {
  constexpr std::array not_goals{"auto",   "azure", "clouddns", "dnssec",  "etcd",      "grpc", "grpc_server", "https",
                                 "https3", "nomad", "quic",     "route53", "secondary", "sign", "trace"};
  if (line.name == "proxy") return "; CoreDNS has removed it too. Write: forward " + printable(join(line.args, " "));
  if (line.name == "federation") return "; CoreDNS has removed it too. Delete it, or use multicluster in kubernetes";
  if (line.name == "alternate") return "; write `failover RCODE` or `next RCODE` in forward";
  constexpr std::array left_out{"dynupdate", "erratic", "geoip", "on", "proxyproto", "siit"};
  if (std::ranges::count(not_goals, line.name) > 0 || std::ranges::count(left_out, line.name) > 0)
    return "; Rollcall does not implement it";
  return suggest(line.name, known);
}

std::string advice_on_option(const corefile::Directive& line, const std::vector<std::string>& known) {
  if (line.name == "upstream")
    return "; CoreDNS has removed it too. Delete the line: the server itself resolves aliases";
  if (line.name == "resyncperiod") return "; CoreDNS has removed it too. Delete the line";
  if (line.name == "transfer")
    return "; CoreDNS has removed it too. Write, beside this directive: transfer { " + printable(join(line.args, " ")) +
           " }";
  return suggest(line.name, known);
}

}  // namespace rollcall::config
