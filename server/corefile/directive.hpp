#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/net/address.hpp"
#include "base/time.hpp"
#include "dns/wire/protocol.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::corefile {

/// A line of a Corefile, with the option lines in its braces. The functions that read arguments throw an InputError
/// that names the line.
struct Directive {
  static constexpr size_t unlimited = SIZE_MAX;

  std::string name;
  std::vector<std::string> args = {};
  std::vector<Directive> options = {};
  Place place = {};

  /// The list to which tolerate() adds its warnings. It may be null.
  std::shared_ptr<std::vector<std::string>> warnings = {};

  [[noreturn]] void fail(const std::string& cause) const;
  /// Warns of a mistake that CoreDNS accepts. If `warnings` is null, the mistake is an error instead.
  void tolerate(const std::string& cause) const;
  void expect_args(size_t least, size_t most) const;
  const Directive& exactly(size_t count) const;
  /// Returns the line and its options in a canonical form, without layout or comments.
  std::string to_text() const;
  bool has_option(std::string_view option) const;

  /// The following functions parse `args[index]`, and fail if it is missing.
  const std::string& text(size_t index) const;
  uint32_t number(size_t index, uint32_t least, uint32_t most) const;
  Duration duration(size_t index) const;
  dns::Name domain(size_t index) const;
  /// Parses an IP address with an optional port, which defaults to 53.
  SocketAddress server(size_t index) const;
  const std::string& choice(size_t index, std::initializer_list<std::string_view> choices) const;

  size_t index_of(size_t index, std::initializer_list<std::string_view> choices) const;
  dns::Type type(size_t index) const;
  dns::Rcode rcode(size_t index) const;

  /// Parses the arguments from `first` onwards as zones. Returns `fallback` if there are none.
  dns::ZoneList zones(size_t first, const dns::ZoneList& fallback) const;
  dns::ZoneList fallthrough_zones() const { return zones(0, dns::ZoneList::everything()); }
  /// Checks that a flag option has no arguments, and returns true.
  bool as_flag() const { return exactly(0).args.empty(); }

  /// Runs `read`, and reports its InputError at this line.
  template <typename Read>
  auto reading(const Read& read) const {
    try {
      return read();
    } catch (const InputError& error) {
      fail(error.what());
    }
  }
};

struct ServerBlock {
  std::vector<std::string> keys;
  std::vector<Directive> directives = {};
  Place place = {};

  std::vector<Directive> lines_named(std::string_view name) const;
};

/// A zone with its optional port, as in `example.org:1053`. A CIDR stands for its reverse zones.
struct ZoneKey {
  std::vector<dns::Name> zones;
  std::optional<uint16_t> port;
  bool is_tls = false;

  /// Throws an InputError that has no location.
  static ZoneKey parse(std::string_view text);
  /// Like parse(), for the address of a server block, which may begin with `tls://`.
  static ZoneKey parse_for_block(std::string_view text);
};

}  // namespace rollcall::corefile
