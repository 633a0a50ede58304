#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `header`: sets and clears header flags in the query that is sent upstream, and in the reply.
class HeaderEdits final : public Handler {
 public:
  HeaderEdits(FlagEdits query, FlagEdits reply) : query_(query), reply_(reply) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  FlagEdits query_;
  FlagEdits reply_;
};

}  // namespace rollcall::dns
