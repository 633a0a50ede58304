#include "server/monitoring/passwords.hpp"

#include <crypt.h>

#include <algorithm>
#include <memory>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/base64.hpp"
#include "base/text.hpp"

namespace rollcall::monitoring {

std::optional<BasicCredentials> BasicCredentials::parse(std::string_view header) {
  constexpr std::string_view scheme = "basic ";
  if (to_lower(header.substr(0, scheme.size())) != scheme) return std::nullopt;
  const std::string text = from_base64(header.substr(scheme.size())).value_or("");
  const size_t colon = text.find(':');
  // A NUL byte would truncate the password in crypt_r().
  if (colon == std::string::npos || text.find('\0') != std::string::npos) return std::nullopt;
  return BasicCredentials{text.substr(0, colon), text.substr(colon + 1)};
}

bool is_bcrypt_hash(std::string_view text) {
  if (text.size() != 60 || text[6] != '$') return false;
  const std::string_view variant = text.substr(0, 4);
  const unsigned cost = parse_integer<unsigned>(text.substr(4, 2)).value_or(0);
  const auto is_encoded = [](char c) {
    return c == '.' || c == '/' || is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z');
  };
  return (variant == "$2a$" || variant == "$2b$" || variant == "$2y$") && cost >= 4 && cost <= 31 &&
         std::ranges::all_of(text.substr(7), is_encoded);
}

bool matches_bcrypt_hash(const std::string& password, const std::string& hash) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* const result = ::crypt_r(password.c_str(), hash.c_str(), scratch.get());
  return result != nullptr && std::string_view(result).size() == hash.size() &&
         CRYPTO_memcmp(result, hash.data(), hash.size()) == 0;
}

std::string password_digest(const std::string& password, const std::string& hash) {
  const std::string salted = hash + password;
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (EVP_Digest(salted.data(), salted.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr, EVP_sha256(),
                 nullptr) != 1)
    throw std::bad_alloc();
  return digest;
}

}  // namespace rollcall::monitoring
