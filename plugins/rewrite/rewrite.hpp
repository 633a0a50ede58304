#pragma once

#include <variant>

#include "dns/pipeline/handler.hpp"
#include "plugins/common/pattern.hpp"
#include "plugins/rewrite/name_template.hpp"
#include "plugins/rewrite/option_rule.hpp"

namespace rollcall::dns {

/// Matches a name as text, with its final dot, and puts another in its place.
struct NameEdit {
  enum class Match { exact, prefix, suffix, substring, regex };

  Match match = Match::exact;
  std::string from = {};
  /// After a regex, `{1}` stands for its first group.
  std::string to = {};
  std::optional<Pattern> pattern = {};

  /// Nothing if `name` does not match. The result lies in the reply's memory.
  std::optional<std::string_view> apply(std::string_view name, Reply& reply) const;
};

/// `rewrite`: changes the question on its way in, and the records on their way out.
class Rewrite final : public Handler {
 public:
  struct NameRule {
    NameEdit question;
    /// Undoes the edit in owners and targets.
    bool restore = false;
    std::vector<NameEdit> owners = {};
    std::vector<NameEdit> targets = {};
    /// If set, it makes the new name, of a regex's groups and the metadata.
    std::optional<NameTemplate> with_metadata = {};
  };
  struct TtlRule {
    NameEdit names;
    uint32_t least = 0;
    uint32_t most = 0;
  };
  struct TypeRule {
    Type from;
    Type to;
  };
  struct ClassRule {
    Class from;
    Class to;
  };
  struct RcodeRule {
    NameEdit names;
    Rcode from;
    Rcode to;
  };
  /// Sends a CNAME elsewhere, and follows it there.
  struct AliasRule {
    NameEdit target;
  };
  struct Rule {
    std::variant<NameRule, TtlRule, TypeRule, ClassRule, RcodeRule, AliasRule, OptionRule> what;
    /// If it matches, later rules are skipped.
    bool stop = true;
  };

  Rewrite(std::vector<Rule> rules, const SocketAddress& listener) : rules_(std::move(rules)), listener_(listener) {}
  Outcome serve(const Question& question, Exchange& exchange) const override {
    exchange.before_rewrite = &question;
    return apply_from(0, question, exchange);
  }

 private:
  Outcome apply_from(size_t first, const Question& question, Exchange& exchange) const;

  std::vector<Rule> rules_;
  SocketAddress listener_;
};

}  // namespace rollcall::dns
