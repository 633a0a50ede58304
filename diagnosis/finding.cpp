#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "diagnosis/rules.hpp"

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

std::vector<std::string> check_codes() {
  return {"bad-annotation",
          "bad-peers",
          "budget-blocks",
          "claims-collide",
          "dns-blocked",
          "dns-policy",
          "duplicate-key",
          "external-name-is-address",
          "finished",
          "hostname-too-long",
          "invalid",
          "missing-service",
          "missing-unit",
          "name-taken",
          "name-too-long",
          "no-address",
          "no-pre-stop",
          "no-readiness-probe",
          "no-service-name",
          "no-srv-record",
          "no-such-port",
          "not-headless",
          "not-ready",
          "ordered-quorum",
          "other-tenant",
          "overlapping-budgets",
          "overlapping-selectors",
          "peers-unready",
          "selector-misses",
          "stuck-on-old-revision",
          "stuck-terminating",
          "terminating",
          "unknown-field",
          "unresolvable-name",
          "wrong-subdomain"};
}

Finding about(const Snapshot& snapshot, const Ref& ref, std::string_view path, Finding finding) {
  finding.object = ref.to_string();
  if (snapshot.origins.contains(ref)) finding.place = snapshot.origins.at(ref).place_of(path);
  return finding;
}

}  // namespace rollcall::diagnosis
