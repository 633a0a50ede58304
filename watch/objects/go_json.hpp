#pragma once

#include <string>

#include "watch/objects/objects.hpp"

namespace rollcall::watch {

/// Returns the bytes that Go's JSON encoder makes of a generic map. ControllerRevisions are named and compared by
/// these, so one differing byte would make the built-in controller restart every pod.
std::string to_go_json(const Json& value);

/// `value` as it is after passing through Go's generic map, where every number is a double.
Json through_doubles(Json value);

/// A name suffix as the built-in controllers make it: 32-bit FNV-1, in an alphabet that cannot spell words.
std::string name_hash(std::string_view bytes);

}  // namespace rollcall::watch
