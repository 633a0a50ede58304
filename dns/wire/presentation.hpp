#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dns/wire/protocol.hpp"

// Text forms of types, codes and records. Only this file uses ldns, which allocates too much for the query path.
namespace rollcall::dns {

std::string to_text(Type type);
std::string to_text(Class klass);
std::string to_text(Rcode rcode);
/// Formats a record as one line of a zone file, with single spaces between the fields.
std::string to_text(const Record& record);

/// These ignore case.
std::optional<Type> parse_type(std::string_view text);
std::optional<Class> parse_class(std::string_view text);
std::optional<Rcode> parse_rcode(std::string_view text);

/// A record that owns its bytes.
struct OwnedRecord {
  Name owner;
  Type type = Type::a;
  uint32_t ttl = 0;
  std::string data;
  Class klass = Class::in;

  static OwnedRecord copy_of(const Record& record) {
    return {Name(record.owner), record.type, record.ttl, std::string(record.data), record.klass};
  }
  Record view() const { return {owner, type, ttl, data, klass}; }
};

/// Reads a number of seconds, or BIND's notation such as `1h30m`.
std::optional<uint32_t> parse_ttl(std::string_view text);
/// Turns a record's fields, as a zone file has them, into wire format. Throws InputError.
std::string parse_record_data(Type type, std::span<const std::string> fields, NameView origin);

}  // namespace rollcall::dns
