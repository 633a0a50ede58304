#pragma once

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// `local`: answers for localhost, and for the reverse zones that never leave a host (RFC 6761, RFC 6303).
class LoopbackNames final : public Handler {
 public:
  /// With `counts_prefix`, so is any name that begins with `localhost.`, as a search list makes them.
  explicit LoopbackNames(bool counts_prefix) : counts_prefix_(counts_prefix) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  bool counts_prefix_;
};

}  // namespace rollcall::dns
