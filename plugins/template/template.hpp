#pragma once

#include <memory>
#include <utility>

#include "dns/pipeline/event_counter.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"
#include "plugins/common/expression/expression.hpp"
#include "plugins/template/interpreter/record_template.hpp"

namespace rollcall::dns {

/// `template`: generates replies for matching questions from record templates.
class Template final : public Handler {
 public:
  struct Options {
    Class klass = Class::any;
    Type type = Type::any;
    ZoneList zones = {};
    /// If there are no patterns, every name matches.
    std::vector<Pattern> patterns = {};
    Rcode rcode = Rcode::no_error;
    /// The templates of the answer, authority and additional sections.
    std::array<std::vector<RecordTemplate>, 3> sections = {};
    std::optional<uint16_t> error_code = {};
    std::string error_text = {};
    /// In these zones, a name that matches no pattern goes to the next handler instead of getting SERVFAIL.
    ZoneList fallthrough = {};
    /// Once a pattern has matched, the variables are evaluated in order. The template applies only if every condition
    /// is then true.
    std::vector<std::pair<std::string, Expression>> variables = {};
    std::vector<Expression> conditions = {};
  };

  struct Counters {
    std::shared_ptr<EventCounter> matches;
    std::shared_ptr<EventCounter> template_failures;
    std::shared_ptr<EventCounter> record_failures;
  };

  Template(Options options, const SocketAddress& listener, Counters counters)
      : options_(std::move(options)), listener_(listener), counters_(std::move(counters)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  Outcome serve_match(const Question& question, RecordTemplate::Values values, Exchange& exchange) const;
  /// Sets the variables, and returns whether the conditions hold. Throws InputError.
  bool evaluate(const Question& question, RecordTemplate::Values& values) const;
  Outcome decline(const Question& question, Exchange& exchange) const;
  Outcome respond(const Question& question, const RecordTemplate::Values& values, Exchange& exchange) const;
  /// Throws InputError.
  Record render(const RecordTemplate& line, const char* section, const RecordTemplate::Values& values) const;

  Options options_;
  SocketAddress listener_;
  Counters counters_;
  Pattern everything_{".*"};
};

}  // namespace rollcall::dns
