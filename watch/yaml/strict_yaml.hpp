#pragma once

#include <optional>

#include "watch/yaml/document.hpp"

namespace rollcall::watch {

/// Reads YAML with libyaml, which is several times as quick as yaml-cpp. Returns nothing if it finds any fault.
std::optional<std::vector<ParsedDocument>> parse_strict_yaml(std::string_view text);

}  // namespace rollcall::watch
