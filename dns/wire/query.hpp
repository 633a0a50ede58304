#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "dns/wire/protocol.hpp"

namespace rollcall::dns {

struct Edns {
  uint16_t udp_size = safe_udp_size;
  bool dnssec_ok = false;
  /// In wire format; see EdnsOptions.
  std::string_view options = {};
};

/// A client's message, as a view of its packet.
class Query {
 public:
  /// Returns whether the packet should get any reply. Answering a response could start an endless exchange.
  static bool is_answerable(std::string_view packet);
  /// `packet` must be answerable.
  explicit Query(std::string_view packet);

  /// Returns the error with which a malformed or unsupported query must be answered, or `no_error`.
  Rcode fault() const { return fault_; }

  std::string_view packet() const { return packet_; }
  uint16_t id() const;
  uint16_t flags() const;
  bool has(uint16_t flag) const { return (flags() & flag) != 0; }
  const std::optional<Edns>& edns() const { return edns_; }
  bool dnssec_ok() const { return edns_ && edns_->dnssec_ok; }

  /// Returns whether the query ends in a well-formed TSIG record. The signature is not verified here.
  bool is_signed() const { return is_signed_; }
  unsigned opcode() const { return (flags() & flag::opcode) >> 11U; }

  /// Returns the question, with its name in lower case.
  Question question() const { return {name_.view(), type_, class_}; }
  /// The question section as it was sent. Empty if it was unreadable.
  std::string_view question_bytes() const { return question_bytes_; }

 private:
  Rcode read();

  std::string_view packet_;
  std::string_view question_bytes_;
  NameBuffer name_;
  Type type_ = Type::a;
  Class class_ = Class::in;
  std::optional<Edns> edns_;
  Rcode fault_ = Rcode::no_error;
  bool is_signed_ = false;
};

/// Builds a query with one question, and with an OPT record if `edns` is given.
std::string make_query(uint16_t id, uint16_t flags, const Question& question, const std::optional<Edns>& edns);

}  // namespace rollcall::dns
