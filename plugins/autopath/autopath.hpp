#pragma once

#include <memory>

#include "dns/pipeline/event_counter.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/pipeline/search_path.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `autopath`: when a client asks for a name under its first search domain, tries the rest of its search list on the
/// server, and answers with a CNAME to the first name that exists.
class Autopath final : public Handler {
 public:
  Autopath(const ZoneList& zones, std::shared_ptr<EventCounter> successes)
      : zones_(zones), successes_(std::move(successes)) {}
  /// Call this before the handler serves. Without a search path, it passes every query on.
  void set_path(SearchPath path) { path_ = std::move(path); }
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  Outcome try_candidate(const Question& candidate, const Question& question, Exchange& exchange) const;

  ZoneList zones_;
  std::shared_ptr<EventCounter> successes_;
  SearchPath path_;
};

}  // namespace rollcall::dns
