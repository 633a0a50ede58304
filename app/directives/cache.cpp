#include "app/directives/directive.hpp"
#include "dns/handlers/caching.hpp"
#include "dns/handlers/forward.hpp"

namespace rollcall::directives::cache_directive {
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

CacheOptions parse(Line directive, BlockParser& parser) {
  CacheOptions options;
  const bool has_ttl = !directive.args.empty() && parse_integer<int64_t>(directive.args[0]);
  if (has_ttl) options.success.max_ttl = options.denial.max_ttl = directive.number(0, 1, INT32_MAX);
  options.zones = directive.zones(has_ttl ? 1 : 0, parser.zones);
  parser.read_options(directive, {{"success", [&](Line line) { read_limits(line, options.success); }},
                                  {"denial", [&](Line line) { read_limits(line, options.denial); }},
                                  {"prefetch", [&](Line line) { read_prefetch(line, options.prefetch); }},
                                  {"serve_stale", [&](Line line) { read_serve_stale(line, options); }},
                                  {"servfail", [&](Line line) { read_servfail(line, options); }},
                                  {"disable", [&](Line line) { read_disable(line, options); }},
                                  {"keepttl", [&](Line line) { options.keep_ttl = line.as_flag(); }}});

  return options;
}

void expose(Exposition& out, const Labels& labels, const dns::CacheCounters& counters) {
  for (const auto& [type, side] : {std::pair{"success", &counters.success}, {"denial", &counters.denial}}) {
    const Labels typed = labels + Labels{{"type", type}};
    out.gauge({"coredns_cache_entries", "Entries in the cache."}, typed, static_cast<double>(side->entries.get()));
    out.counter({"coredns_cache_hits_total", "Replies from the cache."}, typed, side->hits);
    out.counter({"coredns_cache_evictions_total", "Entries that made way for others."}, typed, side->evictions);
  }
  for (const Counter* part : {&counters.success.hits, &counters.denial.hits, &counters.misses}) {
    out.counter({"coredns_cache_requests_total", "Queries that reached the cache."}, labels, *part);
  }
  out.counter({"coredns_cache_misses_total", "Queries that the cache could not answer."}, labels, counters.misses);
  out.counter({"coredns_cache_prefetch_total", "Entries refreshed in the background."}, labels, counters.prefetches);
  out.counter({"coredns_cache_served_stale_total", "Replies from expired entries."}, labels, counters.served_stale);
}

/// One cache serves all of the block's chains, in front of their first `forward`.
void add_lookups(const CacheOptions& options, ChainBuilder& builder) {
  if (builder.chains().front().find<dns::Forward>().empty()) return;
  std::vector<std::string> zones;
  for (const dns::Name& zone : options.zones.names()) zones.push_back(zone.to_text());
  const Labels labels{{"server", builder.chains().front().server_label()}, {"zones", join(zones, ",")}, {"view", ""}};
  const auto counters = builder.process().metrics.counters(expose, labels);
  for (auto* side : {&counters->success, &counters->denial}) side->entries.set(0);
  const auto cache = std::make_shared<dns::Cache>(options, counters);
  for (Chain& chain : builder.chains())
    chain.insert_before(*chain.find<dns::Forward>().front(), std::make_unique<dns::CacheLookup>(cache));
}

void build(const CacheOptions& options, ChainBuilder& builder) {
  builder.add<dns::TtlCap>(options);
  builder.when_complete([&options, &builder] { add_lookups(options, builder); });
}

}  // namespace

Descriptor descriptor() {
  return describe("cache", parse, build);
}

}  // namespace rollcall::directives::cache_directive
