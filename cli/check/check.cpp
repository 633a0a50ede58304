#include "cli/check/check.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "cli/common/cluster_snapshot.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/common/findings.hpp"
#include "cli/common/isolation_settings.hpp"
#include "cli/explain/explain.hpp"
#include "embedded/manifests/manifest_loader.hpp"

namespace rollcall::commands {
namespace {

using diagnosis::Finding;
using diagnosis::Findings;
using diagnosis::Snapshot;

/// An object that the API server would reject becomes a finding, so that one run reports every error.
Snapshot read_files(const CheckOptions& options, const Environment& environment, Findings& findings) {
  Snapshot others;
  embedded::ParseOptions parsing{.default_namespace = options.ns.empty() ? "default" : options.ns,
                                 .reads_kruise_sets = true};
  parsing.on_refused = [&](const Place& place, const std::string& cause) {
    findings.push_back(
        {Finding::Severity::error, "invalid", cause, "correct it; the API server would refuse this object", "", place});
  };
  parsing.on_other = [&](const watch::Document& object, const embedded::Origin& origin) {
    others.add_other(object, origin);
  };
  embedded::ManifestSet manifests;
  for (const auto& [path, version] : embedded::find_manifest_files(options.paths)) {
    for (const auto& manifest : embedded::read_manifests(path, parsing)) embedded::add_manifest(manifests, manifest);
  }
  Snapshot snapshot = Snapshot::of_manifests(manifests);
  snapshot.objects.merge(others.objects);
  snapshot.origins.merge(others.origins);
  snapshot.others = std::move(others.others);
  snapshot.isolation = find_isolation(options.corefile, environment, snapshot).rules;
  if (snapshot.objects.empty() && snapshot.others.empty() && findings.empty())
    throw InputError("there are no objects in " + join(options.paths, ", ") +
                     "; did the command that makes them fail?");
  return snapshot;
}

Snapshot read_cluster(const CheckOptions& options, const Environment& environment) {
  const watch::kube::Access access = options.source.access(environment);
  Snapshot snapshot = diagnosis::list_cluster(access, {options.ns}, Progress(environment));
  diagnosis::add_related_objects(snapshot, access, options.ns, Progress(environment));
  snapshot.isolation = find_isolation(options.corefile, environment, diagnosis::list_dns_settings(access)).rules;
  return snapshot;
}

Findings apply_rules(const Snapshot& snapshot, const CheckOptions& options, const Environment& environment) {
  const Progress progress(environment);
  progress.show(fmt::format("checking {} objects", snapshot.objects.size() + snapshot.others.size()));
  return diagnosis::check_everything(snapshot, options.refusal_of_peers);
}

void print_report(const Findings& findings, const std::vector<std::string>& hidden) {
  const auto errors = std::ranges::count_if(findings, &Finding::is_error);
  print_json({{"findings", findings_to_json(findings)},
              {"errors", errors},
              {"warnings", std::ssize(findings) - errors},
              {"hidden", hidden}});
}

int run_check(const CheckOptions& options, const Environment& environment) {
  const bool live = !options.source.kubeconfig.empty() || !options.source.context.empty();
  if (live == !options.paths.empty())
    throw InputError("give either paths to check (- for standard input), or --kubeconfig");
  for (const std::string& code : options.ignored) {
    if (std::ranges::count(diagnosis::check_codes(), code) == 0)
      throw InputError("--ignore: " + quote(code) + " is not one of " + join(diagnosis::check_codes(), ", "));
  }
  Findings findings;
  Snapshot snapshot = live ? read_cluster(options, environment) : read_files(options, environment, findings);
  if (!options.zone.empty()) snapshot.given_zone = to_lower(parse_zone(options.zone).view().to_host_text());
  std::ranges::move(apply_rules(snapshot, options, environment), std::back_inserter(findings));
  std::erase_if(findings,
                [&](const Finding& finding) { return std::ranges::count(options.ignored, finding.code) > 0; });
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::tie(a.place.file, a.place.line) < std::tie(b.place.file, b.place.line);
  });

  const auto errors = std::ranges::count_if(findings, &Finding::is_error);
  const auto hidden = report_hidden_kinds(snapshot);
  if (options.json) {
    print_report(findings, hidden);
  } else {
    for (const Finding& finding : findings) print_finding(finding, Style(environment));
    fmt::print(stderr, "objects: {}, errors: {}, warnings: {}\n", snapshot.objects.size() + snapshot.others.size(),
               errors, std::ssize(findings) - errors);
  }
  return errors > 0 || (options.strict && !findings.empty()) ? exit_failed : exit_done;
}

}  // namespace

int check(const CheckOptions& options, const Environment& environment) {
  try {
    return run_check(options, environment);
  } catch (const InputError& error) {
    const Place place = error.place() != nullptr ? *error.place() : Place();
    if (options.json)
      print_report({{Finding::Severity::error, "unreadable", error.what(), "correct the input", "", place}}, {});
    throw;
  }
}

}  // namespace rollcall::commands
