#include "cli/peers/request.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/os/process.hpp"
#include "base/text.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::peers {
namespace {

using commands::PeersOptions;

Duration duration_of(const std::string& flag, const std::string& text) {
  const auto value = parse_duration(text);
  if (!value) throw InputError(flag + ": " + quote(text) + " is not a duration such as 30s or 5m");
  return *value;
}

/// `_PORT._tcp.SERVICE` stands for SERVICE with `--port PORT`.
Target target_for(const PeersOptions& options) {
  const auto number = parse_integer<uint16_t>(options.port);
  if (!options.port.empty() && number.value_or(0) == 0 &&
      (parse_integer<int64_t>(options.port) || !watch::is_dns_label(options.port))) {
    throw InputError("--port: " + quote(options.port) + " is neither a port's name nor a number from 1 to 65535");
  }
  const std::string name = to_lower(options.name);
  const auto labels = split(name, ".");
  if (labels.empty() || !dns::Name::parse(name)) throw InputError(quote(options.name) + " is not a domain name");
  Target target{name, number ? "" : options.port};
  if (!options.server.empty()) target.servers = {dns::parse_server(options.server)};
  if (labels.size() > 2 && labels[0].size() > 1 && labels[0].starts_with('_') &&
      (labels[1] == "_tcp" || labels[1] == "_udp" || labels[1] == "_sctp")) {
    if (!target.port_name.empty() && target.port_name != labels[0].substr(1))
      throw InputError("--port: " + quote(options.port) + " is not the port in " + quote(options.name));
    target.service = name.substr(labels[0].size() + labels[1].size() + 2);
    target.port_name = labels[0].substr(1);
    target.is_srv_name = true;
  }
  if (target.service.starts_with('_') || target.service.find_first_of("*:/, ") != std::string::npos)
    throw InputError(quote(options.name) + " is not a Service's name; give SERVICE, and any port with --port");
  return target;
}

Format format_for(const PeersOptions& options, const Target& target) {
  const auto number = parse_integer<uint16_t>(options.port);
  Format format(options.format,
                {number || !target.port_name.empty(), number, options.scheme, options.replica_set, options.join});
  if (options.self_id && (options.watch || !options.on_change.empty() || options.exclude_self))
    throw InputError("--self-id never changes, so --watch, --on-change and --exclude-self do not apply");
  if (format.is_for_quorum() && !options.replicas && !options.self_id) {
    throw InputError("--format " + options.format +
                     " needs --replicas N, because a list of only the ready members can split a database or a job");
  }
  if (format.is_for_quorum() && options.exclude_self)
    throw InputError("--format " + options.format + " must list every member, so --exclude-self does not apply");
  return format;
}

}  // namespace

Request::Request(const PeersOptions& options)
    : target(target_for(options)),
      format(format_for(options, target)),
      timeout(duration_of("--timeout", options.timeout)),
      interval(std::max<Duration>(duration_of("--interval", options.interval), 10ms)),
      on_start(split_command(options.on_start)),
      on_change(split_command(options.on_change)) {
  if (!options.set.empty() && !watch::is_dns_label(options.set))
    throw InputError("--set: " + quote(options.set) + " cannot be a StatefulSet's name");
}

}  // namespace rollcall::peers
