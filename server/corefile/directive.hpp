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

/// A line of a Corefile, with the lines in its braces. The readers throw InputError, naming the line.
struct Directive {
  static constexpr size_t unlimited = SIZE_MAX;

  std::string name;
  std::vector<std::string> args = {};
  std::vector<Directive> options = {};
  Place place = {};

  /// Where tolerate() reports, if anywhere.
  std::shared_ptr<std::vector<std::string>> warnings = {};

  [[noreturn]] void fail(const std::string& cause) const;
  /// Warns of a fault that CoreDNS starts with. If there is nowhere to warn, it fails.
  void tolerate(const std::string& cause) const;
  void expect_args(size_t least, size_t most) const;
  const Directive& exactly(size_t count) const;
  /// The line and its options, without regard to layout or comments.
  std::string to_text() const;
  bool has_option(std::string_view option) const;

  /// These read `args[index]`, which must be there.
  const std::string& text(size_t index) const;
  uint32_t number(size_t index, uint32_t least, uint32_t most) const;
  Duration duration(size_t index) const;
  dns::Name domain(size_t index) const;
  /// The port is 53 unless it says otherwise.
  SocketAddress server(size_t index) const;
  const std::string& choice(size_t index, std::initializer_list<std::string_view> choices) const;

  size_t index_of(size_t index, std::initializer_list<std::string_view> choices) const;
  dns::Type type(size_t index) const;
  dns::Rcode rcode(size_t index) const;

  /// The arguments from `first` on as zones, or `fallback` if there are none.
  dns::ZoneList zones(size_t first, const dns::ZoneList& fallback) const;
  dns::ZoneList fallthrough_zones() const { return zones(0, dns::ZoneList::everything()); }
  /// For an option that is only a flag: checks that it has no arguments, and returns true.
  bool as_flag() const { return exactly(0).args.empty(); }

  /// Runs `read`, and blames its InputError on this line.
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

  /// Throws InputError without a place.
  static ZoneKey parse(std::string_view text);
  /// The same for the key of a server block, which may begin with `tls://`.
  static ZoneKey parse_for_block(std::string_view text);
};

}  // namespace rollcall::corefile
