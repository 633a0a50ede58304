#pragma once

#include "cli/common/terminal.hpp"
#include "diagnosis/rules.hpp"

// Output that `check` and `explain` share.
namespace rollcall::commands {

void print_finding(const diagnosis::Finding& finding, const Style& style);
watch::Json findings_to_json(const diagnosis::Findings& findings);
/// Says on standard error which kinds could not be listed, and returns them.
std::vector<std::string> report_hidden_kinds(const diagnosis::Snapshot& snapshot);

}  // namespace rollcall::commands
