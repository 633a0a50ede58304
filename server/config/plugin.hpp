#pragma once

#include "server/config/block_parser.hpp"
#include "server/config/leniency.hpp"

namespace rollcall::monitoring {
class Registry;
}

namespace rollcall::config {

/// All that the rest of the program knows of a directive.
struct Plugin {
  std::string_view name;
  /// Whether a server block may have more than one line of it.
  bool repeatable = false;
  /// Checks all its lines in one block. Returns the step that builds what they ask for, if anything is to be built.
  std::function<BuildStep(Lines, BlockParser&)> parse;
  Leniency leniency = {};
  /// For metrics that are shown even when the directive is not in use.
  void (*register_metrics)(monitoring::Registry&) = nullptr;
};

/// Describes a directive whose `parse` returns settings for `build`. `parse` binds nothing and contacts nobody.
/// If it takes a Line the directive may be used once in a block, and if it takes Lines, any number of times.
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

/// Describes a directive that only changes the Config. Each of its lines is parsed in turn.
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
