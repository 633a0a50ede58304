#include <numeric>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "app/diagnosis/rules.hpp"

namespace rollcall::diagnosis {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j)
      diagonal = std::exchange(row[j + 1], std::min({row[j + 1] + 1, row[j] + 1, diagonal + (c == b[j] ? 0 : 1)}));
  }
  return row.back();
}

}  // namespace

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

std::string nearest(std::string_view name, const std::vector<std::string>& names) {
  std::string best;
  size_t least = name.size() < 5 ? 2 : 3;
  for (const std::string& other : names) {
    if (const size_t distance = edit_distance(name, other); distance > 0 && distance < least) {
      least = distance;
      best = other;
    }
  }
  return best;
}

}  // namespace rollcall::diagnosis
