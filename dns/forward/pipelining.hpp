#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace rollcall::dns {

/// Decides how many queries to pipeline on one TLS connection (RFC 7858 section 3.3). Queries that are written together
/// are a *burst*. They share a handshake, a TLS record and its system calls, which saves most of their cost.
///
/// A server that answers in order makes each query of a burst wait for those before it. So until a server has answered
/// out of order, a burst holds only as many queries as the server usually answers in `max_wait`. Waiting for an
/// out-of-order reply before pipelining at all would be simpler, but it doubles the CPU time with such a server.
class Pipelining {
 public:
  /// Up to this many outstanding queries, each has a connection to itself.
  static constexpr size_t min_load = 32;
  /// How long queued queries wait for a busy connection before another is opened. A handshake would take longer.
  static constexpr Duration wait_before_handshake = 5ms;

  /// Whether a slow name may delay the queries behind it.
  bool may_block() const { return !answers_out_of_order_; }

  size_t max_burst() const {
    if (!may_block()) return max_concurrent_burst;
    if (mean_gap_ * max_ordered_burst <= max_wait) return max_ordered_burst;
    return static_cast<size_t>(std::max<Duration::rep>(max_wait / mean_gap_, 1));
  }

  /// A burst that takes longer may be stuck behind a slow name, so its queries are sent again on separate connections.
  Duration burst_timeout() const { return 100ms + 2 * min_round_trip_; }

  void note_reply(Duration took, bool is_out_of_order) {
    min_round_trip_ = std::min(min_round_trip_, took);
    answers_out_of_order_ |= is_out_of_order;
    // Gaps can only be measured within a burst. Without this decay, bursts would never resume once they had stopped.
    mean_gap_ -= mean_gap_ / 1024;
  }
  /// Takes the time between two replies to one burst.
  void note_gap(Duration gap) { mean_gap_ += (gap - mean_gap_) / 64; }
  void note_burst_timeout() { mean_gap_ = std::max(mean_gap_, max_wait); }

 private:
  static constexpr int max_ordered_burst = 64;
  /// Servers limit how many of a connection's queries they work on at once. Unbound's limit is 32.
  static constexpr size_t max_concurrent_burst = 16;
  static constexpr Duration max_wait = 50ms;

  Duration mean_gap_{};
  Duration min_round_trip_ = 250ms;
  bool answers_out_of_order_ = false;
};

}  // namespace rollcall::dns
