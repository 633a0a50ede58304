#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rollcall {

/// Decodes padded Base64 (RFC 4648 section 4), ignoring white space.
std::optional<std::string> from_base64(std::string_view text);

std::string to_base64(std::string_view bytes);
/// Encodes with the URL-safe alphabet, without padding (RFC 4648 section 5).
std::string to_base64url(std::string_view bytes);

}  // namespace rollcall
