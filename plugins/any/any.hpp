#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `any`: answers queries of type ANY with the minimal reply of RFC 8482.
class Any final : public Handler {
 public:
  Outcome serve(const Question& question, Exchange& exchange) const override;
};

}  // namespace rollcall::dns
