#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "dns/wire/bytes.hpp"

namespace rollcall::dns {

namespace option_code {
constexpr uint16_t server_identifier = 3;
constexpr uint16_t client_subnet = 8;
constexpr uint16_t extended_error = 15;
}  // namespace option_code

/// The data of an OPT record: a well-formed series of codes, sizes and values (RFC 6891 section 6.1.2).
class EdnsOptions {
 public:
  /// Returns the value of the first option with this code.
  std::optional<std::string_view> find(uint16_t code) const { return find_in(wire_, code); }
  /// Replaces the option if it is there. `value` must be shorter than 64 KiB.
  void set(uint16_t code, std::string_view value);
  /// Adds an option, and keeps any existing option with the same code.
  void append(uint16_t code, std::string_view value);
  /// Erases every option with this code.
  void erase(uint16_t code);
  std::string_view wire() const { return wire_; }

  /// Like find(), for options in wire format that belong to a message.
  static std::optional<std::string_view> find_in(std::string_view wire, uint16_t code);

  friend auto operator<=>(const EdnsOptions&, const EdnsOptions&) = default;

 private:
  std::string wire_;
};

}  // namespace rollcall::dns
