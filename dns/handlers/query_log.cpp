#include "dns/handlers/query_log.hpp"

#include "base/text.hpp"
#include "dns/wire/bytes.hpp"
#include "dns/wire/presentation.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

constexpr std::string_view common_format =
    R"({remote}:{port} - {>id} "{type} {class} {name} {proto} {size} {>do} {>bufsize}" {rcode} {>rflags} {rsize} {duration})";

std::string host_text(const Address& address) {
  return address.is_v4() ? address.to_string() : "[" + address.to_string() + "]";
}

std::string flag_names(uint16_t flags) {
  std::vector<std::string> names;
  for (const auto& [bit, name] : {std::pair{flag::response, "qr"},
                                  {flag::authoritative, "aa"},
                                  {flag::truncated, "tc"},
                                  {flag::recursion_desired, "rd"},
                                  {flag::recursion_available, "ra"},
                                  {flag::authentic_data, "ad"},
                                  {flag::checking_disabled, "cd"}}) {
    if ((flags & bit) != 0) names.emplace_back(name);
  }
  return join(names, ",");
}

}  // namespace

void QueryLog::on_reply(const Exchange& exchange, std::string_view sent) const {
  const Reply& reply = exchange.reply;
  for (const Rule& rule : rules_) {
    const bool wanted = is_denial(reply) ? rule.denials : reply.rcode == Rcode::no_error ? rule.successes : rule.errors;
    if (wanted && rule.names.contains(exchange.query.question().name))
      return log_.write(Log::Level::info, expand(rule.format, exchange, sent));
  }
}

std::string QueryLog::expand(std::string_view format, const Exchange& exchange, std::string_view sent) const {
  std::string line;
  for (size_t close = format.find('}'); close != std::string_view::npos; close = format.find('}')) {
    const size_t open = format.rfind('{', close);
    const auto value = open == std::string_view::npos
                           ? std::nullopt
                           : value_of(format.substr(open + 1, close - open - 1), exchange, sent);
    line.append(format.substr(0, value ? open : close + 1)).append(value.value_or(""));
    format.remove_prefix(close + 1);
  }
  return line.append(format);
}

std::optional<std::string> QueryLog::value_of(std::string_view placeholder, const Exchange& exchange,
                                              std::string_view sent) const {
  const Query& query = exchange.query;
  const bool tcp = exchange.request.arrival.transport == Transport::tcp;
  if (placeholder == "common") return expand(common_format, exchange, sent);
  if (placeholder == "combined") return expand(R"({common} "{>opcode}")", exchange, sent);
  if (placeholder == "remote") return host_text(exchange.request.arrival.client.address);
  if (placeholder == "local") return host_text(listener_.address);
  if (placeholder == "port") return std::to_string(exchange.request.arrival.client.port);
  if (placeholder == "proto") return tcp ? "tcp" : "udp";
  if (placeholder == "name") return query.question().name.to_text();
  if (placeholder == "type") return to_text(query.question().type);
  if (placeholder == "class") return to_text(query.question().klass);
  if (placeholder == "size") return std::to_string(query.packet().size());
  if (placeholder == ">id") return std::to_string(query.id());
  if (placeholder == ">opcode") return std::to_string((query.flags() & flag::opcode) >> 11);
  if (placeholder == ">do") return query.dnssec_ok() ? "true" : "false";
  if (placeholder == ">bufsize")
    return std::to_string(tcp ? max_message_size : query.edns().value_or(Edns{classic_udp_size}).udp_size);
  if (placeholder == "rcode") return to_text(exchange.reply.rcode);
  if (placeholder == ">rflags") return flag_names(load16(&sent[2]));
  if (placeholder == "rsize") return std::to_string(sent.size());
  if (placeholder == "duration")
    return fmt::format("{:.9f}s", to_seconds(exchange.worker.scheduler.now() - exchange.request.arrival.time));
  if (placeholder.starts_with('/')) {
    const auto found = exchange.request.metadata.find(placeholder.substr(1));
    return found == exchange.request.metadata.end() ? "-" : found->second;
  }
  return std::nullopt;
}

}  // namespace rollcall::dns
