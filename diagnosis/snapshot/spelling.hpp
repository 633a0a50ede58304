#pragma once

#include <set>
#include <string>
#include <string_view>

namespace rollcall::diagnosis {

using Dictionary = std::set<std::string, std::less<>>;

/// Returns the same as nearest(), but without examining every name.
std::string nearest_in(const Dictionary& names, std::string_view name);

}  // namespace rollcall::diagnosis
