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

/// Marks a reply over TCP that lacks records, where TC cannot.
constexpr ExtendedError reply_was_cut{0, "reply cut at 65535 bytes"};

/// All of a reply but its records.
struct ReplyStatus {
  Rcode rcode = Rcode::no_error;
  bool authoritative = false;
  bool recursion_available = false;
  bool authentic_data = false;
  /// An upstream left records out.
  bool truncated = false;
  /// It comes from a cache, past its TTL.
  bool is_stale = false;
  /// The server that it comes from has decided the order of its records.
  bool is_ordered = false;
  /// What the OPT record offers.
  uint16_t udp_size = max_udp_size;
  /// Applied last.
  FlagEdits flag_edits;
  std::optional<ExtendedError> extended_error;
  /// Further EDNS options in wire format. They are sent if the client used EDNS and there is room.
  std::string_view options;

  /// If set, another server has signed this very message, so it is sent as it is.
  std::string_view signed_message;

  /// For metrics and logs: the directive that answered, as a string literal, and why it failed if it did.
  std::string_view source;
  std::string_view failure;
};

/// A reply before it is encoded, so that handlers can reorder, rename and retime its records.
/// Each worker reuses one, which has room for the largest message and so never allocates for local data.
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
  /// Starts over, but leaves what was kept valid.
  void discard();
  /// Starts over as an error.
  void fail(Rcode code, std::string_view by, std::string_view cause = {});

  /// Memory that lasts until clear().
  std::span<char> allocate(size_t size) { return {static_cast<char*>(arena_.allocate(size, 1)), size}; }
  /// Joins the pieces in memory that lasts until clear().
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
