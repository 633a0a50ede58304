#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "dns/wire/encoder.hpp"

// Transaction signatures (RFC 8945), as a server checks and makes them.
namespace rollcall::dns {

/// The TSIG record at the end of a signed message. Its views point into that message.
struct TsigRecord {
  /// Returns nothing unless the message ends in a well-formed TSIG record.
  static std::optional<TsigRecord> find(std::string_view message);

  /// The record's offset in the message.
  size_t offset = 0;
  Name key_name = {};
  Name algorithm = {};
  /// In seconds since 1970.
  int64_t time_signed = 0;
  uint16_t fudge = 0;
  std::string_view mac = {};
  uint16_t original_id = 0;
  uint16_t error = 0;
  std::string_view other_data = {};
};

struct TsigKey {
  std::string secret;
  /// If this is unset, the client may use any supported algorithm.
  std::optional<Name> algorithm = {};
};

/// Returns whether `name` is a supported algorithm: HMAC with SHA-1 or SHA-2.
bool is_tsig_algorithm(NameView name);

/// Verifies one signed query, and signs the messages that answer it.
class TsigSigner {
 public:
  /// The values are the error codes that are sent on the wire.
  enum class Verdict : uint16_t {
    valid = 0,
    malformed = 1,
    bad_signature = 16,
    bad_key = 17,
    bad_time = 18,
    bad_truncation = 22,
  };

  /// `record` is the query's TSIG record. `key` is null if no key has the record's name.
  TsigSigner(std::string_view query, const TsigRecord& record, const TsigKey* key, WallTime now);

  bool is_valid() const { return verdict_ == Verdict::valid; }
  /// Turns `reply` into the error for a query whose signature is invalid.
  void reject(Reply& reply) const;

  /// Like encode_reply(), but also appends a TSIG record within the size limit. The messages of a transfer must pass
  /// through this in order.
  Encoded encode(const Query& query, const Reply& reply, Transport transport, std::span<char> out, WallTime now);

 private:
  Verdict verify(std::string_view query, const TsigRecord& record, WallTime now) const;
  /// A reply to a bad key or a bad MAC has an empty MAC (RFC 8945 section 5.3.2).
  bool signs() const { return verdict_ != Verdict::bad_key && verdict_ != Verdict::bad_signature; }
  size_t record_size() const;
  std::string make_record(std::string_view message, WallTime now);

  /// The query's TSIG record, with its views cleared because the packet may be gone.
  TsigRecord request_;
  std::string secret_;
  /// The query's MAC at first, and afterwards the MAC of the last message that was signed.
  std::string prior_mac_;
  Verdict verdict_ = Verdict::bad_key;
  bool is_first_message_ = true;
};

}  // namespace rollcall::dns
