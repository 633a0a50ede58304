#pragma once

#include "watch/yaml/tree_builder.hpp"

namespace rollcall::watch {

/// Adds a scalar that is not null, typed by the rules of YAML 1.1. The tag `?` means that it has no quotes and no tag.
void add_yaml_scalar(TreeBuilder& tree, std::string_view tag, std::string_view text, int line, size_t anchor);

}  // namespace rollcall::watch
