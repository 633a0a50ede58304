#include "plugins/common/setup.hpp"

#include <mutex>

#include <nlohmann/json.hpp>

#include "plugins/cache/caching.hpp"
#include "plugins/forward/shared.hpp"

namespace rollcall::plugins::cache_plugin {
namespace {

using dns::CacheOptions;

struct Settings {
  CacheOptions options;
  std::string text;
};

void read_limits(Line line, CacheOptions::Limits& limits) {
  constexpr uint32_t min_capacity = 1024;  // CoreDNS's
  line.expect_args(1, 3);
  const bool is_negative = parse_integer<int64_t>(line.text(0)).value_or(0) < 0;
  if (is_negative) line.tolerate(fmt::format("a negative capacity counts as {}", min_capacity));
  limits.capacity = is_negative ? min_capacity : std::max(line.number(0, 0, INT32_MAX), min_capacity);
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

void read_serve_stale(Directive line, CacheOptions& options) {
  line.expect_args(0, 5);
  if (line.args.size() > 1) line.args[1] = to_lower(line.args[1]);
  options.stale_for = line.args.empty() ? 1h : line.duration(0);
  options.verify_stale = line.args.size() > 1 && line.choice(1, {"immediate", "verify"}) == "verify";
  if (!options.verify_stale) line.expect_args(0, 4);

  size_t next = 2;
  const auto take_duration = [&] { return next < line.args.size() ? line.duration(next++) : Duration(); };
  const Duration timeout = options.verify_stale ? take_duration() : 0s;
  options.verify_timeout = timeout > 0s ? std::optional(timeout) : std::nullopt;
  const Duration ttl = take_duration();
  if (ttl % 1s != 0s) line.fail("a stale answer's TTL must be whole seconds");
  options.stale_ttl = static_cast<uint32_t>(whole_seconds(ttl));
  options.failure_recheck = take_duration();
  if (options.failure_recheck > 5min) line.fail("a failure must be checked again within 5m (RFC 8767)");
}

void read_stale_policy(Directive line, CacheOptions& options) {
  line.args = {to_lower(line.exactly(1).text(0))};
  options.prefer_positive = !line.choice(0, {"prefer_positive"}).empty();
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

Settings parse(Line directive, BlockParser& parser) {
  CacheOptions options;
  const bool has_ttl = !directive.args.empty() && parse_integer<int64_t>(directive.args[0]);
  if (has_ttl) options.success.max_ttl = options.denial.max_ttl = directive.number(0, 1, INT32_MAX);
  options.zones = directive.zones(has_ttl ? 1 : 0, parser.zones);
  parser.read_options(directive, {{"success", [&](Line line) { read_limits(line, options.success); }},
                                  {"denial", [&](Line line) { read_limits(line, options.denial); }},
                                  {"prefetch", [&](Line line) { read_prefetch(line, options.prefetch); }},
                                  {"serve_stale", [&](Line line) { read_serve_stale(line, options); }},
                                  {"serve_stale_policy", [&](Line line) { read_stale_policy(line, options); }},
                                  {"servfail", [&](Line line) { read_servfail(line, options); }},
                                  {"disable", [&](Line line) { read_disable(line, options); }},
                                  {"keepttl", [&](Line line) { options.keep_ttl = line.as_flag(); }}});

  if (options.prefer_positive && !directive.has_option("serve_stale"))
    directive.fail("serve_stale_policy needs serve_stale");
  return {options, directive.to_text()};
}

struct Caches {
  dns::Cache plain;
  /// A node cache keeps the replies from its subscription here.
  std::optional<dns::SubscribedCache> subscribed = {};

  dns::CacheShards::Size size() {
    const dns::CacheShards::Size own = plain.size();
    const dns::CacheShards::Size more = subscribed ? subscribed->size() : dns::CacheShards::Size();
    return {own.successes + more.successes, own.denials + more.denials};
  }
};

struct Metrics {
  explicit Metrics(size_t workers) : by_worker(workers) {}

  std::vector<dns::CacheCounters> by_worker;
  /// The caches that use these counters, keyed by their configuration, so that a reload can find and reuse them.
  std::map<std::string, std::weak_ptr<Caches>> caches;
  mutable std::mutex mutex;
};

void expose_counts(Exposition& out, const Labels& labels, const dns::CacheCounters& counters) {
  for (const auto& [type, side] : {std::pair{"success", &counters.success}, {"denial", &counters.denial}}) {
    const Labels typed = labels + Labels{{"type", type}};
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

void expose(Exposition& out, const Labels& labels, const Metrics& metrics) {
  for (const dns::CacheCounters& counters : metrics.by_worker) expose_counts(out, labels, counters);
  const std::lock_guard lock(metrics.mutex);
  for (const auto& [configuration, weak] : metrics.caches) {
    const auto cache = weak.lock();
    const dns::CacheShards::Size size = cache ? cache->size() : dns::CacheShards::Size();
    for (const auto& [type, count] : {std::pair{"success", size.successes}, {"denial", size.denials}})
      out.gauge({"coredns_cache_entries", "Entries in the cache."}, labels + Labels{{"type", type}},
                static_cast<double>(count));
  }
}

/// Takes over the previous generation's cache, if neither its options nor the forwarding behind it have changed.
std::shared_ptr<Caches> find_or_make_cache(const Settings& settings, ChainBuilder& builder) {
  Chain& chain = builder.chains().front();
  const auto& forwards = chain.shared.get<ForwardHandlers>();
  config::Process& process = builder.process();
  std::vector<std::string> zones;
  for (const dns::Name& zone : settings.options.zones.names()) zones.push_back(zone.to_text());
  const Labels labels{{"server", chain.server_label()}, {"zones", join(zones, ",")}, {"view", chain.view}};
  const auto metrics = process.metrics.counters(expose, labels, process.workers);
  const std::lock_guard lock(metrics->mutex);
  std::erase_if(metrics->caches, [](const auto& entry) { return entry.second.expired(); });

  std::string configuration = chain.zones.names().front().to_text() + "\n" + settings.text;
  for (const dns::Forward* forward : forwards.plain) configuration += forward->fingerprint();
  std::shared_ptr<Caches> cache = metrics->caches[configuration].lock();
  if (!cache) {
    const std::shared_ptr<std::vector<dns::CacheCounters>> counters(metrics, &metrics->by_worker);
    cache.reset(new Caches{{settings.options, counters}});
    if (!forwards.subscribed.empty()) cache->subscribed.emplace(settings.options, counters);
  }
  metrics->caches[configuration] = cache;
  builder.report_in_status([zones = join(zones, ","), cache, metrics](nlohmann::json& status) {
    uint64_t hits = 0;
    uint64_t misses = 0;
    for (const dns::CacheCounters& counters : metrics->by_worker) {
      hits += counters.success.hits.get() + counters.denial.hits.get();
      misses += counters.misses.get();
    }
    const dns::CacheShards::Size size = cache->size();
    status["caches"].push_back(
        {{"zones", zones}, {"entries", size.successes + size.denials}, {"hits", hits}, {"misses", misses}});
  });
  return cache;
}

/// One cache serves all of the block's chains, in front of their first `forward`.
void add_lookups(const Settings& settings, ChainBuilder& builder) {
  if (builder.chains().front().shared.get<ForwardHandlers>().plain.empty()) return;
  const auto cache = find_or_make_cache(settings, builder);
  for (Chain& chain : builder.chains()) {
    const auto& forwards = chain.shared.get<ForwardHandlers>();
    chain.insert_before(*forwards.plain.front(),
                        std::make_unique<dns::CacheLookup>(std::shared_ptr<dns::Cache>(cache, &cache->plain)));
    for (dns::SubscribedForward* forward : forwards.subscribed) forward->set_cache({cache, &*cache->subscribed});
  }
}

void build(const Settings& settings, ChainBuilder& builder) {
  builder.add<dns::TtlCap>(settings.options);
  builder.when_complete([&settings, &builder] { add_lookups(settings, builder); });
}

}  // namespace

Plugin plugin() {
  return describe("cache", parse, build, {.options_with_surplus = {{"success", 3}, {"denial", 3}}});
}

}  // namespace rollcall::plugins::cache_plugin
