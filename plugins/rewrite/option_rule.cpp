#include "plugins/rewrite/option_rule.hpp"

#include "dns/pipeline/metadata.hpp"
#include "dns/wire/bytes.hpp"

namespace rollcall::dns {
namespace {

std::string two_bytes(uint16_t number) {
  std::string bytes(2, '\0');
  store16(bytes.data(), number);
  return bytes;
}

/// Encodes the value of an EDNS Client Subnet option (RFC 7871 section 6).
std::string client_subnet(const Address& client, unsigned bits) {
  std::string prefix(client.bytes().substr(0, (bits + 7) / 8));
  if (bits % 8 != 0) prefix.back() = static_cast<char>(prefix.back() & 0xff << (8 - bits % 8));
  return two_bytes(client.is_v4() ? 1 : 2) + static_cast<char>(bits) + '\0' + prefix;
}

std::string value_of_variable(std::string_view name, const Question& question, const Request& request,
                              const SocketAddress& listener) {
  if (name == "{qname}") return question.name.to_text();
  if (name == "{qtype}") return two_bytes(static_cast<uint16_t>(question.type));
  if (name == "{client_ip}") return std::string(request.client_address().bytes());
  if (name == "{protocol}") request.mark_unique();
  if (name == "{client_port}") return two_bytes(request.client_socket_address().port);
  if (name == "{protocol}") return request.arrival.transport == Transport::tcp ? "tcp" : "udp";
  if (name == "{server_ip}") return std::string(listener.address.bytes());
  if (name == "{server_port}") return two_bytes(listener.port);
  return std::string(metadata_value(request, name.substr(1, name.size() - 2)));
}

}  // namespace

bool OptionRule::apply(const Question& question, Exchange& exchange, const SocketAddress& listener) const {
  EdnsOptions& options = exchange.request.upstream_options;
  const auto& edns = exchange.query.edns();
  const bool is_there = options.find(code) || (edns && EdnsOptions::find_in(edns->options, code));
  if (action == Action::unset) {
    options.erase(code);
    return true;
  }
  const bool is_subnet = code == option_code::client_subnet && data.empty();
  if (action == Action::replace && !is_there) return false;
  // As in CoreDNS, `append` adds a second option with the same code only if its value is a constant.
  if (action == Action::append && (is_subnet || is_variable) && options.find(code)) return false;

  std::string value = is_variable ? value_of_variable(data, question, exchange.request, listener) : data;
  if (is_variable && value.empty()) return false;
  if (is_subnet) {
    const Address& client = exchange.request.client_address();
    value = client_subnet(client, client.is_v4() ? ipv4_bits : ipv6_bits);
  }
  if (action != Action::append) options.erase(code);
  options.append(code, value);
  return true;
}

}  // namespace rollcall::dns
