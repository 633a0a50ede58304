#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `loadbalance`: shuffles each set of A, AAAA and MX records. CNAME chains, SRVs and PTRs keep their order.
class LoadBalance final : public Handler {
 public:
  Outcome serve(const Question& question, Exchange& exchange) const override;
};

}  // namespace rollcall::dns
