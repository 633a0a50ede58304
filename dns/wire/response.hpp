#pragma once

#include "dns/wire/reply.hpp"

namespace rollcall::dns {

/// Reads another server's reply to `question` into an empty `reply`, less its OPT record, with owners in lower case.
/// Returns false if it is malformed, or answers something else.
bool read_response(std::string_view message, const Question& question, Reply& reply);

/// Drops the records that `question` does not call for, so that a server cannot speak for names that we did not ask
/// about. What stays is the CNAME chain in order, the records at its end, the proof of a denial, and the targets'
/// addresses.
void keep_relevant_records(const Question& question, Reply& reply);

/// Whether it says that a name, or a type at it, does not exist.
bool is_denial(const Reply& reply);

}  // namespace rollcall::dns
