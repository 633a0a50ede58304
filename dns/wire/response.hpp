#pragma once

#include "base/time.hpp"
#include "dns/wire/query.hpp"
#include "dns/wire/reply.hpp"

namespace rollcall::dns {

struct ResponseSummary {
  enum class Kind {
    /// The message is not a reply to the question.
    unrelated,
    malformed,
    /// It has the TC flag, or `reply_was_cut`.
    truncated,
    whole,
  };

  Kind kind = Kind::unrelated;
  Rcode rcode = Rcode::server_failure;
  /// The options point into the message.
  std::optional<Edns> edns = {};
};

/// Validates a message as read_response() does, without storing its records.
ResponseSummary summarize_response(std::string_view message, const Question& question);

/// Reads another server's reply to `question` into an empty `reply`, with owner names in lower case. From the OPT
/// record, only the Extended DNS Error is kept. Returns false if the message is malformed or answers another question.
/// A truncated message yields its complete records.
bool read_response(std::string_view message, const Question& question, Reply& reply);

/// Like read_response(), but also keeps the flags, the advertised UDP size and all EDNS options, so that the reply can
/// be passed on unchanged. `message` must outlive the reply.
bool read_response_verbatim(std::string_view message, const Question& question, Reply& reply);

/// Returns how long an upstream's reply may be cached. Returns nothing for an error, or for a negative answer without
/// an SOA, including one at the end of a CNAME chain (RFC 2308 section 5).
std::optional<uint32_t> lifetime_of(const Reply& reply, Type asked);
/// Returns the lowest of the records' TTLs and the SOA's negative TTL, or UINT32_MAX if the reply has no records.
uint32_t least_ttl(const Reply& reply);

/// Whether records may be missing from the answer section. `reply` is what read_response() made of `message`.
bool may_be_cut(std::string_view message, const Reply& reply);

/// Drops the records that are irrelevant to `question`, so that an upstream cannot inject answers for other names. It
/// keeps the CNAME chain in order, the records at its end, the proof of a negative answer, and the addresses of
/// targets. If the only records of the requested type have another owner, the answer section is left unchanged, because
/// servers that rewrite names send such answers.
void keep_relevant_records(const Question& question, Reply& reply);

/// Returns whether the answer section has a record of the requested type.
bool has_answer(const Reply& reply, Type asked);

inline bool is_error(Rcode rcode) {
  return rcode != Rcode::no_error && rcode != Rcode::name_error;
}

bool has_signatures(const Reply& reply);
/// Returns whether the reply has an expired RRSIG, which a validator would reject.
bool has_expired_signature(const Reply& reply, WallTime now);

/// Returns whether the reply is a negative answer: NXDOMAIN or NODATA.
bool is_denial(const Reply& reply);

}  // namespace rollcall::dns
