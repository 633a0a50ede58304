#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "dns/wire/protocol.hpp"

namespace rollcall::load {

/// A query, and what its reply must be.
struct Probe {
  std::string query;
  size_t question_size = 0;
  /// The response codes that are right, by their numbers.
  std::bitset<16> rcodes;
  uint16_t answers = 0;
  /// Of the answers' data, in any order.
  uint64_t digest = 0;

  /// A truncated reply passes if its header and question are right, since servers differ in what they keep.
  bool accepts(std::string_view reply) const;
};

/// Reads lines of `NAME TYPE RCODE [DATA]...`, separated by tabs, with each answer's data as in a zone file.
/// RCODE may be several, as in `SERVFAIL|REFUSED`.
std::vector<Probe> read_workload(const std::string& path, bool edns);

}  // namespace rollcall::load
