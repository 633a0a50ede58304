#pragma once

#include <map>

#include "tools/config/config.hpp"

namespace rollcall::config {

using corefile::Directive;

/// What a directive's reader works with. A reader throws InputError for a line that it cannot run.
struct Setup {
  using OptionReaders = std::map<std::string_view, std::function<void(const Directive&)>>;

  Config& config;
  BlockConfig& block;
  /// The block's zones, which are most directives' default.
  dns::ZoneList zones;
  const Environment& environment;

  /// Runs `read`, and notes its error instead of stopping, so that one run finds them all.
  void attempt(const std::function<void()>& read) const;
  /// Hands each line in the directive's braces to its reader. Lines without one are errors.
  void read_options(const Directive& directive, const OptionReaders& readers = {}) const;
  void add(Step step) const { block.steps.push_back(std::move(step)); }
};

void read_bind(const Directive& directive, Setup& setup);
void read_errors(const Directive& directive, Setup& setup);
void read_kubernetes(const Directive& directive, Setup& setup);
void read_loadbalance(const Directive& directive, Setup& setup);

}  // namespace rollcall::config
