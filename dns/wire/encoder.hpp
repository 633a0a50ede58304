#pragma once

#include <span>

#include "dns/wire/query.hpp"
#include "dns/wire/reply.hpp"

namespace rollcall::dns {

enum class Transport { udp, tcp };

struct Encoded {
  size_t size = 0;
  /// Answer or authority records were left out.
  bool incomplete = false;
};

/// Returns the size of the largest reply that may be sent for `query`, by a server whose UDP limit is `udp_limit`.
size_t reply_size_limit(const Query& query, Transport transport, uint16_t udp_limit = max_datagram_size);

/// Writes `reply` as the answer to `query`. The size of `out` is the limit. It is at least 512, or for
/// UDP at least least_reply_size().
///
/// What does not fit loses its additional section first, then whole records from the end. TC is set over UDP only:
/// over TCP there is nothing better to retry with, and nginx drops such replies. There, a client with EDNS gets
/// `reply_was_cut`.
Encoded encode_reply(const Query& query, const Reply& reply, Transport transport, std::span<char> out);

/// Returns the size of a reply with only the header, the question and, if the query has one, an OPT record.
size_t least_reply_size(const Query& query);

/// Writes a reply of least_reply_size(), with NOERROR and TC, instead of `reply`.
Encoded encode_truncation(const Query& query, const ReplyStatus& reply, std::span<char> out);

}  // namespace rollcall::dns
