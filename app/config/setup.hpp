#pragma once

#include <any>
#include <map>

#include "app/config/config.hpp"

namespace rollcall::config {

using corefile::Directive;
using Line = const Directive&;

/// What a directive's reader works with. A reader throws InputError for a line that it cannot run.
struct Setup {
  using OptionReaders = std::map<std::string_view, std::function<void(Line)>>;

  Config& config;
  BlockConfig& block;
  const Environment& environment;
  /// The block's zones, which are most directives' default.
  dns::ZoneList zones = {};

  // What earlier directives of the block leave for later ones.
  bool debug = false;
  std::optional<Place> unserved_autopath = {};
  Step before_forward = {};
  std::any latest_rules = {};

  /// Runs `read`, and notes its error instead of stopping, so that one run finds them all.
  void attempt(const std::function<void()>& read) const;
  /// Hands each line in the directive's braces to its reader. Lines without one are errors.
  void read_options(Line directive, const OptionReaders& readers = {}) const;

  void add(Step step) const { block.steps.push_back(std::move(step)); }
  /// For a directive whose lines together make one handler: `assemble` gets the rules of all of them.
  template <typename Rule, typename Assemble>
  void add_rule(Rule rule, Assemble assemble) {
    using Rules = std::shared_ptr<std::vector<Rule>>;
    if (latest_rules.type() != typeid(Rules)) {
      const Rules rules = std::make_shared<std::vector<Rule>>();
      latest_rules = rules;
      add([rules, assemble](Assembly& assembly) { assemble(assembly, *rules); });
    }
    std::any_cast<Rules>(latest_rules)->push_back(std::move(rule));
  }
};

/// A step runs once for each zone and address of its block. What they should all share, it captures in one of these.
template <typename T>
class Shared {
 public:
  template <typename Make>
  std::shared_ptr<T> get(const Make& make) const {
    if (!*slot_) *slot_ = make();
    return *slot_;
  }

 private:
  std::shared_ptr<std::shared_ptr<T>> slot_ = std::make_shared<std::shared_ptr<T>>();
};

// The readers are in directives/.
using Reader = void(Line directive, Setup& setup);
Reader read_multisocket, read_bufsize, read_bind;
Reader read_health, read_ready, read_prometheus, read_reload, read_loop;
Reader read_debug, read_errors, read_log;
Reader read_acl, read_loadbalance, read_autopath;
Reader read_chaos, read_template, read_hosts, read_file;
Reader read_rewrite, read_cache, read_kubernetes, read_forward;

}  // namespace rollcall::config
