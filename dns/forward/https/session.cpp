#include "dns/forward/https/session.hpp"

#include <algorithm>

#include "base/base64.hpp"
#include "base/text.hpp"
#include "dns/wire/reader.hpp"

namespace rollcall::dns {
namespace {

/// Subtracts the time spent in HTTP caches from the TTLs (RFC 8484 section 5.1). A malformed message is left for the
/// next reader to reject.
void shorten_ttls(std::string& message, uint32_t seconds) {
  Reader reader(message);
  const unsigned records = reader.skip_to_records();
  NameBuffer owner;
  for (unsigned i = 0; i < records && reader.ok(); ++i) {
    reader.name(owner);
    const size_t ttl_offset = reader.position() + 4;
    const RawRecord record = reader.record();
    // A TTL with its top bit set counts as 0 (RFC 2181 section 8).
    if (reader.ok() && record.type != Type::opt && record.ttl <= INT32_MAX)
      store32(&message[ttl_offset], record.ttl - std::min(record.ttl, seconds));
  }
}

}  // namespace

std::string DohOptions::path_for(std::string_view query) const {
  return uses_get ? "/dns-query?dns=" + to_base64url(query) : "/dns-query";
}

void DohSession::report_response(StreamId stream, Response response) {
  if (response.status / 100 != 2)
    return report({.stream = stream, .failure = "HTTP status " + std::to_string(response.status)});
  if (response.body.size() < header_size || (load16(&response.body[2]) & flag::response) == 0)
    return report({.stream = stream, .failure = "the HTTP response is not a DNS message"});
  if (const uint32_t age = parse_integer<uint32_t>(response.age).value_or(0); age > 0) shorten_ttls(response.body, age);
  report({.stream = stream, .message = std::move(response.body)});
}

}  // namespace rollcall::dns
