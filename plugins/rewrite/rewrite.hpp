#pragma once

#include <variant>

#include "dns/pipeline/handler.hpp"
#include "plugins/common/pattern.hpp"
#include "plugins/rewrite/name_template.hpp"
#include "plugins/rewrite/option_rule.hpp"

namespace rollcall::dns {

/// Matches a name as text, including its trailing dot, and produces a replacement.
struct NameEdit {
  enum class Match { exact, prefix, suffix, substring, regex };

  Match match = Match::exact;
  std::string from = {};
  /// With a regex, `{1}` in this text refers to the first group.
  std::string to = {};
  std::optional<Pattern> pattern = {};

  /// Returns nothing if `name` does not match. The result is stored in the reply's memory.
  std::optional<std::string_view> apply(std::string_view name, Reply& reply) const;
};

/// `rewrite`: changes the question before later handlers see it, and the records of their reply.
class Rewrite final : public Handler {
 public:
  struct NameRule {
    NameEdit question;
    /// Whether to reverse the edit in the owner names and targets of the reply's records.
    bool restore = false;
    std::vector<NameEdit> owners = {};
    std::vector<NameEdit> targets = {};
    /// If set, this builds the new name from the regex's groups and the query's metadata.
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
  /// Changes a CNAME's target, and resolves the new target.
  struct AliasRule {
    NameEdit target;
  };
  struct Rule {
    std::variant<NameRule, TtlRule, TypeRule, ClassRule, RcodeRule, AliasRule, OptionRule> what;
    /// Whether later rules are skipped once this one has matched.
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
