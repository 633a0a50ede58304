// Faults in the annotations that ask for assist.
#include <fmt/core.h>

#include "app/diagnosis/rules.hpp"
#include "base/text.hpp"
#include "controllers/assist/policy.hpp"

namespace rollcall::diagnosis {

Findings check_annotations(const Snapshot& snapshot, const Ref& set) {
  Findings findings;
  const auto add = [&](std::string_view path, std::string cause) {
    findings.push_back(about(snapshot, set, path,
                             {Finding::Severity::warning, "bad-annotation", std::move(cause),
                              "correct it; docs/assist.md lists the annotations"}));
  };
  const Field root = snapshot.root(set);
  for (const watch::FieldError& problem : controllers::assist::Policy(root).problems)
    add(problem.path(), problem.what());

  // The controller never sees these, since it reads only its own prefix, and only on the set itself.
  const std::vector<std::string> known = controllers::assist::known_annotations();
  const Field annotations = root["metadata"]["annotations"];
  for (const auto& [key, value] : annotations.members()) {
    const std::string meant = key.starts_with(controllers::assist::prefix) ? "" : nearest(key, known);
    if (!meant.empty()) add(value.path(), fmt::format("{} does nothing; did you mean {}?", quote(key), meant));
  }
  for (const Field& elsewhere : {root["metadata"]["labels"], root["spec"]["template"]["metadata"]["annotations"]}) {
    for (const std::string& key : known) {
      if (elsewhere[key].present() && !annotations[key].present())
        add(elsewhere.path(),
            fmt::format("{} does nothing in {}; it belongs in metadata.annotations", key, elsewhere.path()));
    }
  }
  return findings;
}

}  // namespace rollcall::diagnosis
