#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `whoami`: tells a client its own address and port, in the additional section.
class WhoAmI final : public Handler {
 public:
  Outcome serve(const Question& question, Exchange& exchange) const override;
};

}  // namespace rollcall::dns
