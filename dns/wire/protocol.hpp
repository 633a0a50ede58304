#pragma once

#include <cstdint>
#include <string_view>

#include "dns/wire/name.hpp"

namespace rollcall::dns {

/// The types that get special treatment somewhere. Any other value is valid too.
enum class Type : uint16_t {
  a = 1,
  ns = 2,
  cname = 5,
  soa = 6,
  ptr = 12,
  hinfo = 13,
  mx = 15,
  txt = 16,
  aaaa = 28,
  srv = 33,
  naptr = 35,
  dname = 39,
  opt = 41,
  ds = 43,
  rrsig = 46,
  nsec = 47,
  nsec3 = 50,
  svcb = 64,
  https = 65,
  spf = 99,
  tsig = 250,
  ixfr = 251,
  axfr = 252,
  any = 255,
};

constexpr bool is_transfer(Type type) {
  return type == Type::axfr || type == Type::ixfr;
}

enum class Class : uint16_t { in = 1, chaos = 3, any = 255 };

enum class Rcode : uint16_t {
  no_error = 0,
  format_error = 1,
  server_failure = 2,
  name_error = 3,
  not_implemented = 4,
  refused = 5,
  name_exists = 6,
  not_authorized = 9,
  bad_version = 16,
};

/// Bits of the header's second word (RFC 1035 section 4.1.1, RFC 4035 section 3.2).
namespace flag {
constexpr uint16_t response = 0x8000;
constexpr uint16_t opcode = 0x7800;
constexpr uint16_t authoritative = 0x0400;
constexpr uint16_t truncated = 0x0200;
constexpr uint16_t recursion_desired = 0x0100;
constexpr uint16_t recursion_available = 0x0080;
constexpr uint16_t authentic_data = 0x0020;
constexpr uint16_t checking_disabled = 0x0010;
constexpr uint16_t rcode = 0x000f;
}  // namespace flag

/// The DO bit, in the OPT record's TTL field (RFC 3225).
constexpr uint32_t dnssec_ok_bit = 0x8000;

/// Bits of the header to force on or off.
struct FlagEdits {
  uint16_t set = 0;
  uint16_t cleared = 0;

  uint16_t applied_to(uint16_t flags) const { return static_cast<uint16_t>((flags & ~cleared) | set); }
  /// Returns the combined effect of these edits followed by `later`.
  FlagEdits then(FlagEdits later) const {
    return {later.applied_to(set), static_cast<uint16_t>(cleared | later.cleared)};
  }

  friend auto operator<=>(const FlagEdits&, const FlagEdits&) = default;
};

constexpr size_t header_size = 12;
constexpr size_t max_message_size = 65535;
/// The size of an SOA record's numbers: serial, refresh, retry, expire and negative TTL.
constexpr size_t soa_numbers_size = 20;
/// The largest UDP reply for a client without EDNS.
constexpr uint16_t classic_udp_size = 512;
/// The largest UDP payload that needs no fragmentation at IPv6's minimum MTU.
constexpr uint16_t safe_udp_size = 1232;
/// The largest UDP payload over IPv4. A client may ask for this much, and some never retry over TCP.
constexpr uint16_t max_datagram_size = 65507;
/// No real query comes near this, even signed and padded.
constexpr size_t max_query_size = 4096;

/// Returns the UDP size for our own OPT records. `udp_limit` is `max_datagram_size` unless `bufsize` is set.
constexpr uint16_t udp_size_to_offer(uint16_t udp_limit) {
  return udp_limit == max_datagram_size ? safe_udp_size : udp_limit;
}

/// The longest CNAME chain that is followed, as in CoreDNS.
constexpr int max_aliases = 10;

struct Question {
  NameView name;
  Type type = Type::a;
  Class klass = Class::in;

  friend bool operator==(const Question&, const Question&) = default;
};

/// A view of one record. Names inside `data` are uncompressed.
struct Record {
  NameView owner;
  Type type = Type::a;
  uint32_t ttl = 0;
  std::string_view data;
  Class klass = Class::in;
};

/// Describes where a record type's data contains names.
struct DataLayout {
  uint8_t bytes_before = 0;
  uint8_t names = 0;
  /// Only in RFC 1035's own types may a sender compress them (RFC 3597 section 4).
  bool compressible = false;
  /// The number of character strings between the fixed bytes and the names.
  uint8_t strings_before = 0;
  /// True if any number of bytes may follow the names.
  bool has_trailer = false;

  /// Returns the offset of the first name. If the data is too short, the offset is beyond its end.
  constexpr size_t name_offset(std::string_view data) const {
    size_t offset = bytes_before;
    for (int i = 0; i < strings_before && offset < data.size(); ++i) offset += 1U + static_cast<uint8_t>(data[offset]);
    return offset;
  }
};

/// This is called for each record, and a call returns its result through memory, which is slow to read back.
[[gnu::always_inline]] constexpr DataLayout layout_of(Type type) {
  switch (static_cast<uint16_t>(type)) {
    case 2:   // NS
    case 5:   // CNAME
    case 12:  // PTR
      return {0, 1, true};
    case 6:  // SOA
      return {0, 2, true};
    case 15:  // MX
      return {2, 1, true};
    case 3:   // MD
    case 4:   // MF
    case 7:   // MB
    case 8:   // MG
    case 9:   // MR
    case 39:  // DNAME
      return {0, 1, false};
    case 14:  // MINFO
    case 17:  // RP
      return {0, 2, false};
    case 18:  // AFSDB
    case 21:  // RT
    case 36:  // KX
      return {2, 1, false};
    case 33:  // SRV
      return {6, 1, false};
    case 24:  // SIG
      return {.bytes_before = 18, .names = 1, .has_trailer = true};
    case 26:  // PX
      return {2, 2, false};
    case 30:  // NXT
      return {.names = 1, .has_trailer = true};
    case 35:  // NAPTR
      return {.bytes_before = 4, .names = 1, .strings_before = 3};
    default:
      return {};
  }
}

}  // namespace rollcall::dns
