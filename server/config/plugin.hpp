#pragma once

#include "server/config/block_parser.hpp"
#include "server/config/leniency.hpp"

namespace rollcall::monitoring {
class Registry;
}

namespace rollcall::config {

/// Everything that the server knows about a plugin, which implements one Corefile directive.
struct Plugin {
  std::string_view name;
  /// Whether a server block may have more than one line of it.
  bool repeatable = false;
  /// Validates all of the directive's lines in one server block. Returns the step that builds their handlers, which may
  /// be empty.
  std::function<BuildStep(Lines, BlockParser&)> parse;
  Leniency leniency = {};
  /// Registers metrics that are exposed even when the directive is not used.
  void (*register_metrics)(monitoring::Registry&) = nullptr;
};

/// Makes a plugin from a `parse` function and a `build` function, which receives the settings that `parse` returned.
/// `parse` must not open sockets or contact any server. If it takes a Line, the directive may appear once in a server
/// block. If it takes Lines, it may be repeated.
template <typename Input, typename Settings>
Plugin describe(std::string_view name, Settings (*parse)(const Input&, BlockParser&),
                void (*build)(const Settings&, ChainBuilder&), Leniency leniency = {}) {
  constexpr bool repeatable = !std::is_same_v<Input, Directive>;
  return {name, repeatable,
          [parse, build](Lines lines, BlockParser& parser) -> BuildStep {
            if constexpr (repeatable) {
              return std::bind_front(build, parse(lines, parser));
            } else {
              return std::bind_front(build, parse(lines.front(), parser));
            }
          },
          std::move(leniency)};
}

/// Makes a plugin that only changes the Config, and builds nothing. `parse` is called for each line.
inline Plugin describe_setting(std::string_view name, bool repeatable, void (*parse)(Line, BlockParser&),
                               Leniency leniency = {}) {
  return {name, repeatable,
          [parse](Lines lines, BlockParser& parser) {
            parser.read_each(lines, [&](Line line) { parse(line, parser); });
            return BuildStep();
          },
          std::move(leniency)};
}

}  // namespace rollcall::config
