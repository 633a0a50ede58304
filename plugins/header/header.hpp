#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `header`: sets and clears flags of the query that upstreams get, and of the reply.
class HeaderEdits final : public Handler {
 public:
  HeaderEdits(FlagEdits query, FlagEdits reply) : query_(query), reply_(reply) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  FlagEdits query_;
  FlagEdits reply_;
};

}  // namespace rollcall::dns
