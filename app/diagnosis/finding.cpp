#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "app/diagnosis/rules.hpp"

namespace rollcall::diagnosis {

std::string Finding::headline() const {
  return fmt::format("{}{}: {}{}", place.file.empty() ? "" : place.to_string() + ": ", is_error() ? "error" : "warning",
                     object.empty() ? "" : object + ": ", cause);
}

watch::Json Finding::to_json() const {
  watch::Json json{{"severity", is_error() ? "error" : "warning"},
                   {"code", code},
                   {"object", object},
                   {"cause", cause},
                   {"fix", fix}};
  if (!place.file.empty()) json.update(watch::Json{{"file", place.file}, {"line", place.line}});
  return json;
}

Finding about(const Snapshot& snapshot, const Ref& ref, std::string_view path, Finding finding) {
  finding.object = ref.to_string();
  if (snapshot.origins.contains(ref)) finding.place = snapshot.origins.at(ref).place_of(path);
  return finding;
}

}  // namespace rollcall::diagnosis
