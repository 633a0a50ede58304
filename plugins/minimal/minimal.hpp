#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `minimal`: leaves only the answer section in a reply that has one.
class Minimal final : public Handler {
 public:
  Outcome serve(const Question& question, Exchange& exchange) const override;
};

}  // namespace rollcall::dns
