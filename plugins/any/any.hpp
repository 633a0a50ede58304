#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `any`: gives questions of type ANY the short answer of RFC 8482.
class Any final : public Handler {
 public:
  Outcome serve(const Question& question, Exchange& exchange) const override;
};

}  // namespace rollcall::dns
