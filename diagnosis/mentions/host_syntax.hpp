#pragma once

#include <string>
#include <string_view>
#include <vector>

// The ways in which configurations write host names.
namespace rollcall::diagnosis {

/// Returns the name that a client looks up for `text`, which may have a scheme, a prefix, a user, a port and a path.
std::string host_in(std::string_view text);
/// Removes a prefix that tells a client how to look the name up, such as `dnssrv+` in Thanos, Loki and Mimir.
std::string_view without_lookup_prefix(std::string_view word);
/// Returns the SRV labels that a client adds to a host that follows this text, as in `mongodb+srv://HOST`, or "".
std::string_view labels_implied_by(std::string_view before);
/// Returns the first and last names of a range such as MinIO's `db-{0...3}.db` or a shell's `db-{0..3}.db`, or else
/// just the word.
std::vector<std::string> ends_of_range(std::string_view word);

}  // namespace rollcall::diagnosis
