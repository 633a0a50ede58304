#include "dns/subscription/protocol/key_ring.hpp"

#include <array>

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::dns {
namespace {

constexpr size_t proof_size = 32;
constexpr size_t least_key_size = 16;
constexpr size_t most_keys = 8;
/// With those in their grace period.
constexpr size_t most_proofs = 64;

std::string proof_of(const std::string& key, std::string_view challenge) {
  const std::string text = "rollcall subscription " + std::string(challenge);
  std::array<unsigned char, proof_size> mac{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const unsigned char*>(text.data()),
           text.size(), mac.data(), nullptr) == nullptr)
    throw std::runtime_error("cannot compute an HMAC");
  return {mac.begin(), mac.end()};
}

}  // namespace

void KeyRing::update(std::string_view text, const std::string& path, Instant now) {
  std::vector<std::string> keys;
  for (const std::string_view line : split(text, "\n")) {
    const std::string_view key = trim(line);
    // A comment is no secret, and must not pass for a key.
    if (key.empty() || key.starts_with('#')) continue;
    if (key.size() < least_key_size)
      throw InputError({path}, fmt::format("key {} is shorter than {} characters", keys.size() + 1, least_key_size));
    keys.emplace_back(key);
  }
  if (keys.empty() || keys.size() > most_keys)
    throw InputError({path}, fmt::format("expected 1 to {} keys, one on each line", most_keys));

  const std::lock_guard lock(mutex_);
  for (const std::string& key : keys) keys_[key] = now;
  std::erase_if(
      keys_, [&](const auto& entry) { return now - entry.second > (keys_.size() > most_proofs ? 0s : grace_period); });
}

bool KeyRing::empty() const {
  const std::lock_guard lock(mutex_);
  return keys_.empty();
}

std::string KeyRing::prove(std::string_view challenge) const {
  const std::lock_guard lock(mutex_);
  std::string proofs;
  for (const auto& [key, seen] : keys_) proofs += proof_of(key, challenge);
  return proofs;
}

bool KeyRing::verify(std::string_view challenge, std::string_view proofs) const {
  if (proofs.size() < proof_size) return false;
  const std::string own = prove(challenge);
  for (size_t theirs = 0; theirs + proof_size <= proofs.size(); theirs += proof_size) {
    for (size_t ours = 0; ours < own.size(); ours += proof_size) {
      if (CRYPTO_memcmp(&proofs[theirs], &own[ours], proof_size) == 0) return true;
    }
  }
  return false;
}

}  // namespace rollcall::dns
