#include "controllers/leadership/namespace_leases.hpp"

#include <utility>

#include "base/text.hpp"

namespace rollcall::controllers {

NamespaceLeases::NamespaceLeases(std::string installation, Source& source, Scheduler& scheduler, Log log)
    : installation_(std::move(installation)), source_(source), scheduler_(scheduler), log_(std::move(log)) {
  sweep_ = scheduler.every(1min, [this] {
    std::erase_if(claims_, [&](const auto& entry) { return scheduler_.now() - entry.second.last_wanted > 3min; });
  });
}

bool NamespaceLeases::claim(const std::string& ns) {
  Claim& claim = claims_[ns];
  claim.last_wanted = scheduler_.now();
  if (!claim.election)
    claim.election.emplace(
        Key{ns, std::string(lease_name)}, installation_, source_, scheduler_, log_, [] {}, timing);
  const std::string& other_holder = claim.election->other_holder();
  if (std::exchange(claim.reported_holder, other_holder) != other_holder && !other_holder.empty())
    log_.info("assist: leaving namespace {} to the installation in {}", ns, quote(other_holder));
  return claim.election->is_leader();
}

bool NamespaceLeases::holds(const std::string& ns) const {
  const auto claim = claims_.find(ns);
  return claim != claims_.end() && claim->second.election && claim->second.election->is_leader();
}

}  // namespace rollcall::controllers
