#include "cli/common/findings.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace rollcall::commands {

void print_finding(const diagnosis::Finding& finding, const Style& style) {
  const std::string headline = printable(finding.headline());
  fmt::print("{}\n  fix: {}\n", finding.is_error() ? style.bad(headline) : style.warning(headline),
             printable(finding.fix));
}

watch::Json findings_to_json(const diagnosis::Findings& findings) {
  auto list = watch::Json::array();
  for (const diagnosis::Finding& finding : findings) list.push_back(finding.to_json());
  return list;
}

std::vector<std::string> report_hidden_kinds(const diagnosis::Snapshot& snapshot) {
  std::vector<std::string> names;
  for (const watch::Kind kind : snapshot.hidden) names.emplace_back(info(kind).plural);
  if (!names.empty())
    fmt::print(stderr, "no permission to list {}, so the result may be incomplete\n", join(names, ", "));
  return names;
}

}  // namespace rollcall::commands
