#pragma once

#include "base/limits/concurrency_limit.hpp"
#include "base/time.hpp"

namespace rollcall::dns {

/// What a `forward` directive grants to one lookup, whether that goes out as an ordinary query or over a subscription:
/// a place under `max_concurrent`, and a deadline from `cancel` or `read_timeout`.
struct Admission {
  ConcurrencyLimit* limit = nullptr;
  ConcurrencyLimit::Permit permit = {};
  Instant deadline = {};

  /// To be called exactly once, when the lookup ends.
  void release() const { limit->release(permit); }
};

}  // namespace rollcall::dns
