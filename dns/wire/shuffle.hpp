#pragma once

#include <vector>

#include "base/random.hpp"
#include "dns/wire/reply.hpp"

namespace rollcall::dns {

/// Shuffles each set of A, AAAA and MX records. CNAME chains, SRVs and PTRs keep their order.
void shuffle_records(std::vector<Record>& records, Random& random);

}  // namespace rollcall::dns
