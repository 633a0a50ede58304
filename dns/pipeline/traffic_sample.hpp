#pragma once

#include <array>
#include <bit>

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// A uniform sample of the queries that one worker has answered in the last minute, for `rollcall top`. Its size is
/// fixed, and a query that is not sampled costs only an increment and a random number.
class TrafficSample {
 public:
  /// Each result is sampled separately, so that a flood of one kind does not hide the others.
  enum class Result : uint8_t { answered, missing, slow_upstream, failed_upstream };
  static constexpr size_t result_count = 4;
  static constexpr Duration slow = 100ms;

  struct Entry {
    Address client;
    Name name;
    Result result;
    /// True if a node cache relayed the query. It is then also counted in that node cache's sample.
    bool is_relayed;
    /// The number of queries that this entry represents.
    double weight;
  };

  void record(const Exchange& exchange) {
    const Instant now = exchange.request.now;
    if (now >= slice_end_) begin_slice(now);
    const size_t first = exchange.request.arrival.validity != nullptr ? result_count : 0;
    Reservoir& reservoir = slices_[current_].reservoirs[first + static_cast<size_t>(classify(exchange))];
    const size_t slot = reservoir.seen < capacity ? reservoir.seen : exchange.worker.random.below(reservoir.seen + 1);
    ++reservoir.seen;
    if (slot >= capacity) return;
    reservoir.kept[slot].client =
        std::bit_cast<std::array<char, sizeof(Address)>>(exchange.request.client_for_bookkeeping().address);
    const std::string_view name = exchange.query.question().name.wire();
    name.copy(reservoir.kept[slot].name.data(), name.size());
  }

  /// Appends the entries of the current window to `entries`. Only the worker's thread may call this.
  void read(Instant now, std::vector<Entry>& entries) const;
  /// Returns the length of the window. It is 50 to 60 seconds, because the newest slice is still being filled.
  static Duration window_at(Instant now) {
    return (slice_count - 1) * slice_time + now.time_since_epoch() % slice_time;
  }

 private:
  static constexpr size_t capacity = 128;
  static constexpr int slice_count = 6;
  static constexpr Duration slice_time = 10s;

  /// Reservoir sampling by Vitter's algorithm R. The slots are left uninitialised, so unused pages cost no memory.
  struct Reservoir {
    struct Slot {
      std::array<char, sizeof(Address)> client;
      std::array<char, max_name_size> name;
    };

    size_t seen = 0;
    std::array<Slot, capacity> kept;
  };
  struct Slice {
    Instant end;
    /// One reservoir for each result of direct queries, followed by one for each result of relayed queries.
    std::array<Reservoir, 2 * result_count> reservoirs;
  };

  static Result classify(const Exchange& exchange) {
    const Reply& reply = exchange.reply;
    const bool has_failed = reply.rcode != Rcode::no_error && reply.rcode != Rcode::name_error;
    if (has_failed && (reply.source == "forward" || reply.source == "cache")) return Result::failed_upstream;
    const Request& request = exchange.request;
    if (request.now - request.arrival.time >= slow && !request.was_held) return Result::slow_upstream;
    return reply.rcode == Rcode::name_error ? Result::missing : Result::answered;
  }
  void begin_slice(Instant now);

  Instant slice_end_;
  size_t current_ = 0;
  std::array<Slice, slice_count> slices_;
};

}  // namespace rollcall::dns
