#pragma once

#include "watch/yaml/document.hpp"

namespace rollcall::watch {

/// Reads JSON values that follow one another. yaml-cpp would be ten times slower, and rejects surrogate pairs.
std::vector<ParsedDocument> parse_json_stream(const std::string& text, const std::string& file);

}  // namespace rollcall::watch
