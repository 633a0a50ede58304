#include "base/http/proxy.hpp"

#include <boost/url/parse.hpp>
#include <fmt/format.h>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/net/address.hpp"
#include "base/text.hpp"

namespace rollcall {
namespace {

bool is_excepted(const Url& server, std::string_view entry) {
  const auto address = Address::parse(server.host);
  if (const auto subnet = Subnet::parse(entry)) return address && subnet->contains(*address);
  if (entry == "*" || entry == server.authority()) return true;
  if (const size_t colon = entry.rfind(':');
      colon != std::string_view::npos && entry.substr(colon + 1) == std::to_string(server.port))
    entry = entry.substr(0, colon);
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  const std::string host = to_lower(server.host);
  return entry.starts_with('.') ? host.ends_with(entry) : host == entry || host.ends_with("." + std::string(entry));
}

}  // namespace

Proxy Proxy::parse(std::string_view url) {
  const std::string absolute = (url.find("://") == std::string_view::npos ? "http://" : "") + std::string(url);
  const auto parsed = boost::urls::parse_uri(absolute);
  const bool is_socks = parsed && (parsed->scheme() == "socks5" || parsed->scheme() == "socks5h");
  std::optional<uint16_t> port = is_socks ? 1080 : 80;
  if (parsed && parsed->has_port()) port = parse_integer<uint16_t>(std::string(parsed->port()));
  if (!parsed || (!is_socks && parsed->scheme() != "http") || parsed->encoded_host().empty() || !port ||
      (is_socks && parsed->has_userinfo()))
    throw InputError("the proxy must be http://[USER:PASSWORD@]HOST:PORT or socks5://HOST:PORT");
  return {is_socks ? Protocol::socks5 : Protocol::http, std::string(parsed->encoded_host_address()), *port,
          parsed->has_userinfo() ? parsed->user() + ":" + parsed->password() : ""};
}

std::optional<Proxy> Proxy::from_environment(const Url& server, const Environment& environment) {
  const auto variable = [&](const std::string& name) {
    return environment.get(name).empty() ? environment.get(to_lower(name)) : environment.get(name);
  };
  const std::string url = variable(server.secure ? "HTTPS_PROXY" : "HTTP_PROXY");
  const auto address = Address::parse(server.host);
  if (url.empty() || server.host == "localhost" || (address && address->is_loopback())) return std::nullopt;
  const std::string exceptions = to_lower(variable("NO_PROXY"));
  for (const std::string_view entry : split(exceptions, ", ")) {
    if (is_excepted(server, entry)) return std::nullopt;
  }
  return parse(url);
}

std::string Proxy::reply_to(std::string_view received, const Url& server) const {
  if (protocol == Protocol::http && !received.empty()) return "";
  if (protocol == Protocol::socks5) {
    // We first offer "no authentication". Once the proxy accepts that, we send CONNECT with the host name (RFC 1928).
    if (received.size() != 2) return received.empty() ? std::string("\5\1\0", 3) : "";
    return std::string("\5\1\0\3", 4) + static_cast<char>(server.host.size()) + server.host +
           static_cast<char>(server.port >> 8) + static_cast<char>(server.port);
  }
  const std::string login = credentials.empty() ? "" : "Proxy-Authorization: Basic " + to_base64(credentials) + "\r\n";
  return fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", server.authority(), login);
}

bool Proxy::has_connected(std::string_view received) const {
  constexpr size_t longest = 16 << 10;
  if (protocol == Protocol::socks5) {
    // The proxy's choice of method takes two bytes. Its reply to CONNECT follows: the version, a status, a zero, an
    // address type, the address and the port.
    if ((received.size() > 1 && received[1] != 0) || (received.size() > 3 && received[3] != 0))
      throw std::runtime_error("the proxy refused to connect");
    if (received.size() < 7) return false;
    return received.size() >= 8U + (received[5] == 1   ? 4U
                                    : received[5] == 4 ? 16U
                                                       : 1U + static_cast<uint8_t>(received[6]));
  }
  if (!received.ends_with("\r\n\r\n") && received.size() < longest) return false;
  const std::string_view status = received.substr(0, received.find('\r'));
  if (const auto words = split(status, " "); words.size() < 2 || words[1] != "200")
    throw std::runtime_error("the proxy said " + quote(status));
  return true;
}

}  // namespace rollcall
