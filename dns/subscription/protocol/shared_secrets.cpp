#include "dns/subscription/protocol/shared_secrets.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::dns {
namespace {

constexpr size_t proof_size = 32;
constexpr size_t min_secret_size = 16;
constexpr size_t max_secrets = 8;
/// One proof is sent for each secret, including those in their grace period, so this limits how many are kept.
constexpr size_t max_proofs = 64;

std::string proof_of(const std::string& secret, std::string_view challenge) {
  const std::string text = "rollcall subscription " + std::string(challenge);
  std::array<unsigned char, proof_size> mac{};
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(), mac.data(), nullptr) == nullptr)
    throw std::runtime_error("cannot compute an HMAC");
  return {mac.begin(), mac.end()};
}

/// Fingerprints get pasted into tickets, so one must not be a quick test of guesses at a weak secret. Any pod can test
/// a guess against a replica for the cost of one HMAC. A test against the fingerprint costs 100,000, and its 16 bits
/// cannot confirm a guess. The salt is fixed, since every server must show the same fingerprint.
std::string fingerprint_of(const std::string& secret) {
  constexpr int iterations = 100'000;
  constexpr std::string_view salt = "rollcall fingerprint";
  std::array<unsigned char, 2> digest{};
  if (PKCS5_PBKDF2_HMAC(secret.data(), static_cast<int>(secret.size()),
                        reinterpret_cast<const unsigned char*>(salt.data()), static_cast<int>(salt.size()), iterations,
                        EVP_sha256(), static_cast<int>(digest.size()), digest.data()) != 1)
    return "?";
  return fmt::format("{:02x}{:02x}", digest[0], digest[1]);
}

}  // namespace

void SharedSecrets::update(std::string_view text, const std::string& path, Instant now) {
  std::vector<std::string> secrets;
  for (const std::string_view line : split(text, "\n")) {
    const std::string_view secret = trim(line);
    // A comment is not secret, so it must not be accepted as a secret.
    if (secret.empty() || secret.starts_with('#')) continue;
    if (secret.size() < min_secret_size)
      throw InputError({path},
                       fmt::format("secret {} is shorter than {} characters", secrets.size() + 1, min_secret_size));
    secrets.emplace_back(secret);
  }
  if (secrets.empty() || secrets.size() > max_secrets)
    throw InputError({path}, fmt::format("expected 1 to {} secrets, one on each line", max_secrets));

  const std::lock_guard lock(mutex_);
  for (const std::string& secret : secrets) secrets_[secret] = now;
  // While there are too many secrets, those that have left the file lose their grace period.
  std::erase_if(secrets_, [&](const auto& entry) {
    return now - entry.second > (secrets_.size() > max_proofs ? 0s : grace_period);
  });
  last_update_ = now;
}

void SharedSecrets::update_fingerprints() {
  std::unique_lock lock(mutex_);
  std::erase_if(fingerprints_, [&](const auto& entry) { return !secrets_.contains(entry.first); });
  for (const auto& [secret, seen] : std::map(secrets_)) {
    if (fingerprints_.contains(secret)) continue;
    // Workers need the lock to verify subscribers.
    lock.unlock();
    std::string fingerprint = fingerprint_of(secret);
    lock.lock();
    fingerprints_[secret] = std::move(fingerprint);
  }
}

std::vector<SharedSecrets::Fingerprint> SharedSecrets::fingerprints() const {
  const std::lock_guard lock(mutex_);
  std::vector<Fingerprint> found;
  for (const auto& [secret, seen] : secrets_) {
    found.push_back({fingerprints_.contains(secret) ? fingerprints_.at(secret) : "?", seen != last_update_});
  }
  // The map's order would reveal how the secrets compare.
  std::ranges::sort(found, {}, [](const Fingerprint& each) { return std::pair(each.is_retiring, each.text); });
  return found;
}

bool SharedSecrets::empty() const {
  const std::lock_guard lock(mutex_);
  return secrets_.empty();
}

std::string SharedSecrets::prove(std::string_view challenge) const {
  const std::lock_guard lock(mutex_);
  std::string proofs;
  for (const auto& [secret, seen] : secrets_) proofs += proof_of(secret, challenge);
  return proofs;
}

bool SharedSecrets::verify(std::string_view challenge, std::string_view proofs) const {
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
