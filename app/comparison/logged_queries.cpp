#include "app/comparison/logged_queries.hpp"

#include "base/text.hpp"
#include "dns/wire/presentation.hpp"

namespace rollcall::comparison {

std::set<Query> read_logged_queries(std::string_view log) {
  std::set<Query> queries;
  for (const std::string_view line : split(log, "\n")) {
    // The question is written as `"A IN example.org. udp`.
    constexpr std::string_view klass = " IN ";
    const size_t middle = line.find(klass);
    const size_t quote = line.rfind('"', middle);
    if (middle == std::string_view::npos || quote == std::string_view::npos) continue;
    const std::string_view rest = line.substr(middle + klass.size());
    const auto type = dns::parse_type(line.substr(quote + 1, middle - quote - 1));
    const auto name = dns::Name::parse(rest.substr(0, std::min(rest.find(" udp "), rest.find(" tcp "))));
    // To repeat the HINFO probe of `loop` could stop a server.
    if (type && name && *type != dns::Type::axfr && *type != dns::Type::ixfr && *type != dns::Type::hinfo)
      queries.insert({*name, *type});
  }
  return queries;
}

}  // namespace rollcall::comparison
