#include "server/corefile/directive.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "dns/wire/presentation.hpp"
#include "dns/wire/reverse.hpp"

namespace rollcall::corefile {

void Directive::fail(const std::string& cause) const {
  throw InputError(place, printable(name) + ": " + cause);
}

void Directive::tolerate(const std::string& cause) const {
  if (!warnings) fail(cause);
  // A snippet's line is parsed once for each block that imports it, so duplicates are dropped.
  const std::string warning = place.to_string() + ": " + printable(name) + ": " + cause;
  if (std::ranges::count(*warnings, warning) == 0) warnings->push_back(warning);
}

void Directive::expect_args(size_t least, size_t most) const {
  if (args.size() > most) fail("unexpected argument " + quote(args[most]));
  if (args.size() < least)
    fail(fmt::format("needs {}{} argument{}", least == most ? "" : "at least ", least, least == 1 ? "" : "s"));
}

const Directive& Directive::exactly(size_t count) const {
  expect_args(count, count);
  return *this;
}

std::string Directive::to_text() const {
  std::string text = name + " " + join(args, " ") + " {\n";
  for (const Directive& option : options) text += option.to_text();
  return text + "}\n";
}

bool Directive::has_option(std::string_view option) const {
  return std::any_of(options.begin(), options.end(), [&](const Directive& line) { return line.name == option; });
}

const std::string& Directive::text(size_t index) const {
  expect_args(index + 1, unlimited);
  return args[index];
}

uint32_t Directive::number(size_t index, uint32_t least, uint32_t most) const {
  const auto value = parse_integer<uint32_t>(text(index).substr(text(index).starts_with('+') ? 1 : 0));
  if (!value || *value < least || *value > most)
    fail(fmt::format("{} is not a number from {} to {}", quote(args[index]), least, most));
  return *value;
}

Duration Directive::duration(size_t index) const {
  const auto value = parse_duration(text(index));
  if (!value) fail(quote(args[index]) + " is not a duration such as 5s or 1m30s");
  return *value;
}

SocketAddress Directive::server(size_t index) const {
  const auto address = SocketAddress::parse(text(index), 53);
  if (!address) fail(quote(text(index)) + " is not an IP address");
  return *address;
}

dns::Name Directive::domain(size_t index) const {
  const auto value = dns::Name::parse(text(index));
  if (!value) fail(quote(args[index]) + " is not a domain name");
  return *value;
}

const std::string& Directive::choice(size_t index, std::initializer_list<std::string_view> choices) const {
  index_of(index, choices);
  return args[index];
}

size_t Directive::index_of(size_t index, std::initializer_list<std::string_view> choices) const {
  const auto* const found = std::find(choices.begin(), choices.end(), text(index));
  if (found == choices.end())
    fail(quote(args[index]) + " is not one of " + join({choices.begin(), choices.end()}, ", "));
  return static_cast<size_t>(found - choices.begin());
}

dns::Type Directive::type(size_t index) const {
  const auto value = text(index) == "None" ? dns::Type{0} : dns::parse_type(text(index));
  if (!value) fail(quote(args[index]) + " is not a record type");
  return *value;
}

dns::Rcode Directive::rcode(size_t index) const {
  const auto value = dns::parse_rcode(text(index));
  if (!value) fail(quote(args[index]) + " is not a response code such as NXDOMAIN");
  return *value;
}

dns::ZoneList Directive::zones(size_t first, const dns::ZoneList& fallback) const {
  if (first >= args.size()) return fallback;
  std::vector<dns::Name> names;
  for (size_t i = first; i < args.size(); ++i) {
    try {
      const ZoneKey key = ZoneKey::parse(args[i]);
      names.insert(names.end(), key.zones.begin(), key.zones.end());
    } catch (const InputError& error) {
      if (!warnings) fail(error.what());
      const auto literal = args[i].find(':') == std::string::npos ? dns::Name::parse(args[i]) : std::nullopt;
      tolerate(error.what() + std::string(literal ? ", so it matches only that exact name" : ", and is ignored"));
      if (literal) names.push_back(*literal);
    }
  }
  return dns::ZoneList(std::move(names));
}

std::vector<Directive> ServerBlock::lines_named(std::string_view name) const {
  std::vector<Directive> lines;
  std::copy_if(directives.begin(), directives.end(), std::back_inserter(lines),
               [&](const Directive& line) { return line.name == name; });
  return lines;
}

ZoneKey ZoneKey::parse_for_block(std::string_view text) {
  const size_t end = text.find("://");
  const std::string_view scheme = end == std::string_view::npos ? "dns" : text.substr(0, end);
  if (scheme == "dns") return parse(text);
  if (scheme != "tls" || text.rfind("://") != end)
    throw InputError(quote(text) + ": only dns:// and tls:// are served");
  ZoneKey key = parse(text.substr(end + 3));
  key.is_tls = true;
  return key;
}

ZoneKey ZoneKey::parse(std::string_view text) {
  const std::string shown = quote(text);
  if (text.starts_with("dns://")) text.remove_prefix(6);
  if (text.find("://") != std::string_view::npos) throw InputError(shown + " is not a zone");

  ZoneKey key;
  // An IPv6 CIDR has colons of its own, before its slash.
  const size_t slash = text.find('/');
  if (const size_t colon = text.find(':', slash == std::string_view::npos ? 0 : slash);
      colon != std::string_view::npos) {
    key.port = parse_integer<uint16_t>(text.substr(colon + 1));
    if (key.port.value_or(0) == 0) throw InputError(shown + ": the port must be from 1 to 65535");
    text = text.substr(0, colon);
  }

  if (const auto subnet = slash == std::string_view::npos ? std::nullopt : Subnet::parse(text)) {
    key.zones = dns::reverse_zones(*subnet);
    return key;
  }
  const auto name = dns::Name::parse(text.empty() && key.port ? "." : text);
  // RFC 2317 reverse zones contain slashes too. So a slash indicates a mistyped CIDR only outside the reverse zones.
  if (!name || text.find_first_of("{} ") != std::string_view::npos ||
      (slash != std::string_view::npos && !dns::is_reverse(*name))) {
    throw InputError(shown + " is neither a zone nor a CIDR");
  }
  key.zones = {*name};
  return key;
}

}  // namespace rollcall::corefile
