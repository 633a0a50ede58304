#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `loadbalance`: shuffles the answer section.
class LoadBalance final : public Handler {
 public:
  Outcome serve(const Question& question, Exchange& exchange) const override;
};

}  // namespace rollcall::dns
