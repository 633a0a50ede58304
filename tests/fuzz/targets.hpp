#pragma once

#include <map>
#include <string_view>

namespace rollcall::test {

/// One for each parser that we wrote, and one for the reply writer. Each throws or crashes only on a bug.
const std::map<std::string_view, void (*)(std::string_view)>& fuzz_targets();

}  // namespace rollcall::test
