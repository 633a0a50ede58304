#pragma once

#include "dns/cache/cache.hpp"
#include "dns/pipeline/handler.hpp"

// `cache` acts in two places. Local answers are quicker to make than to look up, and must never be stale, so only their
// TTLs are capped. The cache itself stands just before `forward`.
namespace rollcall::dns {

class TtlCap final : public Handler {
 public:
  explicit TtlCap(const CacheOptions& options)
      : zones_(options.zones), success_(options.success.max_ttl), denial_(options.denial.max_ttl) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  ZoneList zones_;
  uint32_t success_;
  uint32_t denial_;
};

class CacheLookup final : public Handler {
 public:
  explicit CacheLookup(std::shared_ptr<Cache> cache) : cache_(std::move(cache)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  std::shared_ptr<Cache> cache_;
};

}  // namespace rollcall::dns
