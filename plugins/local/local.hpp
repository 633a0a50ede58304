#pragma once

#include <memory>
#include <utility>

#include "dns/pipeline/event_counter.hpp"
#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `local`: answers for localhost, and for the reverse zones that never leave a host (RFC 6761, RFC 6303).
class Local final : public Handler {
 public:
  /// With `counts_prefix`, so is any name that begins with `localhost.`, as a search list makes them.
  Local(bool counts_prefix, std::shared_ptr<EventCounter> lookalikes)
      : counts_prefix_(counts_prefix), lookalikes_(std::move(lookalikes)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  bool counts_prefix_;
  /// Of the queries for names that stand for localhost without being it.
  std::shared_ptr<EventCounter> lookalikes_;
};

}  // namespace rollcall::dns
