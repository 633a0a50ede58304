#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "base/net/address.hpp"
#include "dns/wire/protocol.hpp"

namespace rollcall::dns {

/// An Extended DNS Error (RFC 8914).
struct ExtendedError {
  uint16_t code = 0;
  std::string_view text;

  friend bool operator==(const ExtendedError&, const ExtendedError&) = default;
};

/// Marks a reply over TCP that lacks records, because TC is not set over TCP.
constexpr ExtendedError reply_was_cut{0, "reply cut at 65535 bytes"};

/// Everything in a reply except its records.
struct ReplyStatus {
  Rcode rcode = Rcode::no_error;
  bool authoritative = false;
  bool recursion_available = false;
  bool authentic_data = false;
  /// An upstream left records out.
  bool truncated = false;
  /// The reply comes from a cache, and its TTL has expired.
  bool is_stale = false;
  /// The server that sent the reply has already ordered its records, so they must not be shuffled.
  bool is_ordered = false;
  /// The UDP size that the OPT record advertises.
  uint16_t udp_size = safe_udp_size;
  /// The reply is truncated to this size over UDP, even if the client advertises more.
  uint16_t udp_limit = max_datagram_size;
  /// These are applied to the header after all other flags.
  FlagEdits flag_edits;
  std::optional<ExtendedError> extended_error;
  /// Further EDNS options in wire format. They are sent if the client used EDNS and there is room.
  std::string_view options;

  /// If set, this is a message that another server has signed. It is sent unchanged.
  std::string_view signed_message;

  /// For metrics and logs: `source` is the plugin that answered, and must be a string literal. `failure` says why the
  /// query failed, if it did.
  std::string_view source;
  std::string_view failure;
};

/// A reply before it is encoded, so that handlers can change the order, names and TTLs of its records. Each worker
/// reuses one Reply, which has room for the largest message and so never allocates for a local answer.
class Reply : public ReplyStatus {
 public:
  /// More address records than this cannot fit in any message.
  static constexpr size_t max_records = max_message_size / 16 + 1;

  Reply();

  std::vector<Record> answer;
  std::vector<Record> authority;
  std::vector<Record> additional;

  std::array<std::vector<Record>*, 3> sections() { return {&answer, &authority, &additional}; }
  void clear();
  /// Empties the reply, but leaves the memory from keep() and allocate() valid.
  void discard();
  /// Replaces the reply with an error.
  void fail(Rcode code, std::string_view by, std::string_view cause = {});

  /// Returns memory that stays valid until clear().
  std::span<char> allocate(size_t size) { return {static_cast<char*>(arena_.allocate(size, 1)), size}; }
  /// Concatenates the pieces into memory that stays valid until clear().
  std::string_view keep(std::initializer_list<std::string_view> pieces);
  NameView keep(NameView name) { return NameView(keep({name.wire()})); }
  Record keep(const Record& record) {
    return {keep(record.owner), record.type, record.ttl, keep({record.data}), record.klass};
  }
  /// Like keep(), but the copy is in lower case.
  NameView keep_folded(NameView name);

  Record address_record(NameView owner, uint32_t ttl, const Address& address);

 private:
  std::unique_ptr<char[]> memory_;
  std::pmr::monotonic_buffer_resource arena_;
};

inline Type address_type(const Address& address) {
  return address.is_v4() ? Type::a : Type::aaaa;
}

}  // namespace rollcall::dns
