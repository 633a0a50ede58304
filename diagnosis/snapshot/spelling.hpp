#pragma once

#include <set>
#include <string>
#include <string_view>

namespace rollcall::diagnosis {

using Dictionary = std::set<std::string, std::less<>>;

/// What nearest() gives, without a pass over all the names.
std::string nearest_in(const Dictionary& names, std::string_view name);

}  // namespace rollcall::diagnosis
