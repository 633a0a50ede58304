#pragma once

#include "server/config/config.hpp"

namespace rollcall::config {

using corefile::Directive;
using Line = const Directive&;
/// All of a server block's lines for one directive, in the file's order.
using Lines = const std::vector<Directive>&;

/// The context in which a plugin parses its lines in one server block. A plugin throws InputError for an invalid line.
struct BlockParser {
  using OptionReaders = std::map<std::string_view, std::function<void(Line)>>;

  Config& config;
  BlockConfig& block;
  const corefile::ServerBlock& source;
  const Environment& environment;
  const ResolveHost& resolve_host;
  /// The server block's zones, which most directives use by default.
  dns::ZoneList zones = {};

  /// Runs `read`, and records its InputError instead of stopping, so that one run reports every error.
  void attempt(const std::function<void()>& read) const;
  /// Calls `read` for each of `lines`, recording errors as attempt() does.
  void read_each(Lines lines, const std::function<void(Line)>& read) const;
  /// Passes each option in the directive's braces to its reader. An option without a reader is an error.
  void read_options(Line directive, const OptionReaders& readers = {}) const;
  void warn(Line line, const std::string& text) const;

  /// Resolves a relative path against the block's `root`.
  std::string in_root(const std::string& path) const;
  /// Returns `path`, and warns if the file does not exist. That is not an error, because a Corefile may be validated on
  /// another machine.
  std::string needed_file(Line line, const std::string& path,
                          const std::string& consequence = "the server does not start without it") const;

  /// Registers `check` for `-validate`, which runs it if all of `paths` exist and reports its error at `line`.
  void check_files(Line line, std::vector<std::string> paths, std::function<void()> check) const;

  /// Registers the HTTP path `path` at the address in the directive's argument, or at `default_address` if it has none.
  /// Returns that address.
  SocketAddress serve_over_http(Line directive, const std::string& default_address, const std::string& path) const;
};

}  // namespace rollcall::config
