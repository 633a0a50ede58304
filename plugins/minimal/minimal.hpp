#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `minimal`: removes the authority and additional sections from positive answers.
class Minimal final : public Handler {
 public:
  Outcome serve(const Question& question, Exchange& exchange) const override;
};

}  // namespace rollcall::dns
