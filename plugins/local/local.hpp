#pragma once

#include <memory>
#include <utility>

#include "dns/pipeline/event_counter.hpp"
#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `local`: answers for localhost, and for the reverse zones that never leave a host (RFC 6761, RFC 6303).
class Local final : public Handler {
 public:
  /// If `matches_prefix` is set, names that begin with `localhost.` are treated as localhost too. Search lists produce
  /// such names.
  Local(bool matches_prefix, std::shared_ptr<EventCounter> lookalikes)
      : matches_prefix_(matches_prefix), lookalikes_(std::move(lookalikes)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  bool matches_prefix_;
  /// Counts queries for names such as `localhost.example.org` or `db.localhost`.
  std::shared_ptr<EventCounter> lookalikes_;
};

}  // namespace rollcall::dns
