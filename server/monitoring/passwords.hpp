#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rollcall::monitoring {

struct BasicCredentials {
  std::string user;
  std::string password;

  /// Parses the value of an Authorization header (RFC 7617).
  static std::optional<BasicCredentials> parse(std::string_view header);
};

bool is_bcrypt_hash(std::string_view text);
/// This is slow by design, so do not call it on the main loop.
bool matches_bcrypt_hash(const std::string& password, const std::string& hash);
/// Returns a fast digest, for recognising a password that has already matched its bcrypt hash.
std::string password_digest(const std::string& password, const std::string& hash);

}  // namespace rollcall::monitoring
