#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/time.hpp"

namespace rollcall::dns {

/// The secrets that central servers and node caches share. Any thread may use it.
class KeyRing {
 public:
  /// Kubelets deliver a changed Secret at different times, so a key stays good for this long after it is removed.
  static constexpr Duration grace_period = 10min;

  /// `text` has a key on each line. Throws InputError, naming `path`, and then changes nothing.
  void update(std::string_view text, const std::string& path, Instant now);

  bool empty() const;

  /// An HMAC of the challenge for each key.
  std::string prove(std::string_view challenge) const;
  /// Whether any of `proofs` was made with one of the keys.
  bool verify(std::string_view challenge, std::string_view proofs) const;

 private:
  mutable std::mutex mutex_;
  /// When each was last seen in the file.
  std::map<std::string, Instant> keys_;
};

}  // namespace rollcall::dns
