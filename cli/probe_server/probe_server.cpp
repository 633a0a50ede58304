#include "cli/probe_server/probe_server.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/log/log_queue.hpp"
#include "base/net/sockets.hpp"
#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/probe_server/command_probe.hpp"
#include "cli/serve/log_choice.hpp"

namespace rollcall::commands {
namespace {

/// Reads the `NAME=VALUE` arguments of one flag.
std::map<std::string, std::string> values_by_probe_name(std::string_view flag, const std::vector<std::string>& given) {
  const auto suits_a_path = [](char c) {
    return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z') || c == '-' || c == '_';
  };
  std::map<std::string, std::string> values;
  for (const std::string& argument : given) {
    const size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    if (equals == std::string::npos || name.empty() || !std::ranges::all_of(name, suits_a_path)) {
      throw InputError(
          fmt::format("{}: {} must start with a name of letters, digits, - and _, and then =", flag, quote(argument)));
    }
    const std::string value = argument.substr(equals + 1);
    if (trim(value).empty()) throw InputError(fmt::format("{}: nothing follows {}=", flag, name));
    if (!values.emplace(name, value).second) throw InputError(fmt::format("{}: {} is given twice", flag, name));
  }
  return values;
}

std::map<std::string, ProbeDefinition> read_probe_definitions(const ProbeServerOptions& options) {
  std::map<std::string, ProbeDefinition> definitions;
  for (const auto& [name, command] : values_by_probe_name("--probe", options.probes))
    definitions[name].arguments = split_command(command);
  for (const auto& [name, expression] : values_by_probe_name("--match", options.matches)) {
    if (!definitions.contains(name)) throw InputError("--match: there is no --probe named " + name);
    const auto pattern = std::make_shared<const RE2>(expression, RE2::Quiet);
    if (!pattern->ok())
      throw InputError(fmt::format("--match: {} is not a regular expression: {}", quote(expression), pattern->error()));
    definitions[name].pattern = pattern;
  }
  return definitions;
}

}  // namespace

int probe_server(const ProbeServerOptions& options, const Environment& environment) {
  const auto address = SocketAddress::parse(options.listen, 0);
  if (!address || address->port == 0) throw InputError("--listen: " + quote(options.listen) + " is not ADDR:PORT");
  const auto definitions = read_probe_definitions(options);
  const LogQueue log_queue(STDOUT_FILENO, choose_log_format(std::nullopt, environment));
  const Log log = log_queue.log();

  EventLoop loop;
  std::map<std::string, CommandProbe> probes;
  for (const auto& [name, definition] : definitions)
    probes.try_emplace("/" + name, loop, log, name, definition, environment);

  const auto serve_probe = [&probes](const monitoring::PageRequest& request, const monitoring::SendPage& send) {
    const auto found = probes.find(request.path);
    found == probes.end() ? send({404, "no such probe\n"}) : found->second.answer(send);
  };
  const auto listener = monitoring::serve_requests(
      loop,
      bind_socket(SOCK_STREAM, {dual_stack(address->address), address->port, address->scope}, PortSharing::exclusive),
      [&serve_probe](int /*socket*/, const Address& /*peer*/) {
        return monitoring::ConnectionHandler{monitoring::respond_with_http(serve_probe)};
      });

  boost::asio::signal_set signals(loop.context(), SIGTERM, SIGINT);
  signals.async_wait([&loop](const boost::system::error_code& /*error*/, int /*number*/) { loop.stop(); });
  log.info("serving probes on {}", address->to_string());
  loop.run();
  return exit_done;
}

}  // namespace rollcall::commands
