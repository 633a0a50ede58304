#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace rollcall::dns {

/// The secrets that replicas and node caches share. Any thread may use it.
class SharedSecrets {
 public:
  /// Kubelets deliver a changed Secret at different times, so a secret stays valid for this long after it is removed
  /// from the file.
  static constexpr Duration grace_period = 10min;

  /// `text` has one secret on each line. On bad input it throws an InputError that names `path`, and changes nothing.
  void update(std::string_view text, const std::string& path, Instant now);

  bool empty() const;

  /// Returns an HMAC of the challenge for each secret.
  std::string prove(std::string_view challenge) const;
  /// Whether any of `proofs` was made with one of our secrets.
  bool verify(std::string_view challenge, std::string_view proofs) const;

  struct Fingerprint {
    std::string text;
    /// The secret has left the file, and is in its grace period.
    bool is_retiring;
  };
  /// Computes the fingerprints of new secrets, which takes tens of milliseconds for each.
  void update_fingerprints();
  /// Returns them sorted. One that has not been computed yet is "?".
  std::vector<Fingerprint> fingerprints() const;

 private:
  mutable std::mutex mutex_;
  /// When each secret was last seen in the file.
  std::map<std::string, Instant> secrets_;
  Instant last_update_;
  /// Keyed by secret.
  std::map<std::string, std::string> fingerprints_;
};

}  // namespace rollcall::dns
