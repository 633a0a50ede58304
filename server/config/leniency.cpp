#include "server/config/leniency.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace rollcall::config {

namespace {

/// Removes and returns the arguments that `option` has beyond its number in `arities`.
std::vector<std::string> take_surplus(const Leniency::Arities& arities, Directive& option) {
  const auto arity = arities.find(option.name);
  if (arity == arities.end() || option.args.size() <= arity->second) return {};
  std::vector<std::string> surplus(option.args.begin() + static_cast<ptrdiff_t>(arity->second), option.args.end());
  option.args.resize(arity->second);
  return surplus;
}

void normalize_options(Directive& directive, const Leniency& leniency) {
  for (Directive& option : std::exchange(directive.options, {})) {
    option.warnings = directive.warnings;
    for (std::vector<std::string> rest; !(rest = take_surplus(leniency.chained_options, option)).empty();) {
      directive.options.push_back({option.name, option.args, {}, option.place, option.warnings});
      option.name = rest.front();
      option.args.assign(rest.begin() + 1, rest.end());
    }
    if (const auto surplus = take_surplus(leniency.options_with_surplus, option); !surplus.empty())
      option.tolerate(quote(join(surplus, " ")) + " is an extra argument, and is ignored");
    directive.options.push_back(std::move(option));
  }
}

}  // namespace

Directive keep_only(Lines lines, Line kept) {
  for (const Directive& line : lines) {
    if (&line != &kept) line.tolerate("is ignored, since the line at " + kept.place.to_string() + " takes effect");
  }
  return kept;
}

Directive keep_first(Lines lines) {
  return keep_only(lines, lines.front());
}

Directive merge_options(Lines lines) {
  Directive merged = lines.front();
  for (Line line : lines) {
    if (&line == &lines.front()) continue;
    line.tolerate("is merged with the one at " + merged.place.to_string() + ", and later values win");
    merged.args.insert(merged.args.end(), line.args.begin(), line.args.end());
    merged.options.insert(merged.options.end(), line.options.begin(), line.options.end());
  }
  return merged;
}

void normalize(corefile::ServerBlock& block, std::string_view directive, const Leniency& leniency,
               const std::shared_ptr<std::vector<std::string>>& warnings) {
  for (Directive& line : block.directives) {
    if (line.name != directive) continue;
    line.warnings = warnings;
    normalize_options(line, leniency);
    if (leniency.is_strict) line.warnings = nullptr;
  }
  const std::vector<Directive> lines = block.lines_named(directive);
  if (leniency.merge == nullptr || lines.size() < 2) return;
  std::erase_if(block.directives, [&](Line line) { return line.name == directive; });
  block.directives.push_back(leniency.merge(lines));
}

}  // namespace rollcall::config
