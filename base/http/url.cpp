#include "base/http/url.hpp"

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall {

namespace urls = boost::urls;

Url Url::parse(std::string_view text) {
  // This is checked first, so that the next error cannot echo a password.
  if (text.find('@') != std::string_view::npos) throw InputError("an API server's URL cannot hold a user name");
  const std::string absolute = (text.find("://") == std::string_view::npos ? "https://" : "") + std::string(text);
  const auto parsed = urls::parse_uri(absolute);
  const bool is_http =
      parsed && (parsed->scheme_id() == urls::scheme::http || parsed->scheme_id() == urls::scheme::https);
  const bool secure = is_http && parsed->scheme_id() == urls::scheme::https;
  std::optional<uint16_t> port = secure ? 443 : 80;
  // Boost 1.81's own port_number() wraps round.
  if (is_http && parsed->has_port()) port = parse_integer<uint16_t>(std::string(parsed->port()));
  if (!is_http || parsed->encoded_host().empty() || parsed->has_query() || parsed->has_fragment() ||
      port.value_or(0) == 0) {
    throw InputError(quote(text) + " is not a URL such as https://host:6443");
  }

  Url url{secure, std::string(parsed->encoded_host_address()), port.value(), std::string(parsed->encoded_path())};
  while (url.prefix.ends_with('/')) url.prefix.pop_back();
  return url;
}

std::string Url::authority() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

std::string Url::to_string() const {
  return (secure ? "https://" : "http://") + authority() + prefix;
}

std::string url_escape(std::string_view text) {
  return urls::encode(text, urls::unreserved_chars);
}

}  // namespace rollcall
