#pragma once

#include "dns/handlers/record_template.hpp"
#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

/// `template`: makes up replies to the questions that match.
class Template final : public Handler {
 public:
  struct Options {
    Class klass = Class::any;
    Type type = Type::any;
    ZoneList zones = {};
    /// Empty matches every name.
    std::vector<Pattern> patterns = {};
    Rcode rcode = Rcode::no_error;
    /// The templates of the answer, authority and additional sections.
    std::array<std::vector<RecordTemplate>, 3> sections = {};
    std::optional<uint16_t> error_code = {};
    std::string error_text = {};
    /// Where a name that no pattern matches goes on, instead of failing.
    ZoneList fallthrough = {};
  };

  explicit Template(Options options) : options_(std::move(options)) {}
  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  Outcome respond(const Question& question, NameView zone, std::string_view name, const Pattern& pattern,
                  const Pattern::Groups& groups, Exchange& exchange) const;

  Options options_;
  Pattern everything_{".*"};
};

}  // namespace rollcall::dns
