#include "app/config/assembly.hpp"
#include "app/config/setup.hpp"
#include "base/text.hpp"
#include "dns/handlers/caching.hpp"

namespace rollcall::config {
namespace {

using dns::CacheOptions;

void read_limits(Line line, CacheOptions::Limits& limits) {
  constexpr uint32_t least_capacity = 1024;  // CoreDNS's
  line.expect_args(1, 3);
  limits.capacity = std::max(line.number(0, 0, INT32_MAX), least_capacity);
  if (line.args.size() > 1) limits.max_ttl = line.number(1, 1, INT32_MAX);
  if (line.args.size() > 2) limits.min_ttl = line.number(2, 0, INT32_MAX);
}

void read_prefetch(Line line, CacheOptions::Prefetch& prefetch) {
  line.expect_args(1, 3);
  prefetch.hits = line.number(0, 0, INT32_MAX);
  if (line.args.size() > 1) prefetch.gap = line.duration(1);
  if (line.args.size() < 3) return;
  const std::string_view share = line.args[2];
  prefetch.percent = share.ends_with('%') ? parse_integer<uint32_t>(share.substr(0, share.size() - 1)).value_or(0) : 0;
  if (prefetch.percent < 10 || prefetch.percent > 90) line.fail(quote(share) + " is not a share from 10% to 90%");
}

void read_serve_stale(Line line, CacheOptions& options) {
  line.expect_args(0, 2);
  options.stale_for = line.args.empty() ? 1h : line.duration(0);
  options.verify_stale = line.args.size() == 2 && line.choice(1, {"immediate", "verify"}) == "verify";
}

void read_servfail(Line line, CacheOptions& options) {
  const Duration ttl = line.exactly(1).duration(0);
  if (ttl > 5min) line.fail("failures may be cached for at most 5m (RFC 2308)");
  options.failure_ttl = static_cast<uint32_t>(whole_seconds(ttl));
}

void read_disable(Line line, CacheOptions& options) {
  auto& limits = line.choice(0, {"success", "denial"}) == "success" ? options.success : options.denial;
  limits.disabled = line.zones(1, dns::ZoneList::everything());
}

}  // namespace

void read_cache(Line directive, Setup& setup) {
  CacheOptions options;
  const bool has_ttl = !directive.args.empty() && parse_integer<int64_t>(directive.args[0]);
  if (has_ttl) options.success.max_ttl = options.denial.max_ttl = directive.number(0, 1, INT32_MAX);
  options.zones = directive.zones(has_ttl ? 1 : 0, setup.zones);
  setup.read_options(directive, {{"success", [&](Line line) { read_limits(line, options.success); }},
                                 {"denial", [&](Line line) { read_limits(line, options.denial); }},
                                 {"prefetch", [&](Line line) { read_prefetch(line, options.prefetch); }},
                                 {"serve_stale", [&](Line line) { read_serve_stale(line, options); }},
                                 {"servfail", [&](Line line) { read_servfail(line, options); }},
                                 {"disable", [&](Line line) { read_disable(line, options); }},
                                 {"keepttl", [&](Line line) { options.keep_ttl = line.as_flag(); }}});

  std::vector<std::string> zone_names;
  for (const dns::Name& zone : options.zones.names()) zone_names.push_back(zone.to_text());
  setup.add([options](Assembly& assembly) { assembly.add<dns::TtlCap>(options); });
  setup.before_forward = [options, zones = join(zone_names, ","), cache = Shared<dns::Cache>()](Assembly& assembly) {
    assembly.add<dns::CacheLookup>(cache.get([&] {
      return std::make_shared<dns::Cache>(options,
                                          assembly.process.registry.cache(server_label(assembly.address), zones));
    }));
  };
}

}  // namespace rollcall::config
