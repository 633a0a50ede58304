#include "server/monitoring/web_guard.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "server/monitoring/passwords.hpp"

namespace rollcall::monitoring {

Handle WebGuard::judge(const WebConfig& config, const Address& client, const PageRequest& request,
                       const Verdict& decided) {
  const auto at_once = [&](std::optional<Page> refusal) {
    decided(std::move(refusal));
    return Handle();
  };
  if (!is_within_rate(config)) return at_once(Page{429, "Too Many Requests\n"});
  if (config.users.empty()) return at_once(std::nullopt);

  const Page unauthorized{401, "Unauthorized\n", {{"WWW-Authenticate", "Basic"}}};
  const auto given = BasicCredentials::parse(request.authorization);
  if (!given) return at_once(unauthorized);
  // We compute a hash for an unknown user too, so that timing does not reveal which users exist.
  const bool exists = config.users.contains(given->user);
  const std::string& hash = exists ? config.users.at(given->user) : config.users.begin()->second;
  const std::string digest = password_digest(given->password, hash);
  if (exists && digests_[given->user] == digest) return at_once(std::nullopt);

  const auto matches = std::make_shared<bool>();
  const auto work = [matches, hash, password = given->password] { *matches = matches_bcrypt_hash(password, hash); };
  const auto done = [this, matches, exists, user = given->user, digest, decided, unauthorized] {
    if (!exists || !*matches) return decided(unauthorized);
    digests_[user] = digest;
    decided(std::nullopt);
  };
  return checks_.add(client, {hashing_, work, done});
}

bool WebGuard::is_within_rate(const WebConfig& config) {
  if (config.request_interval == 0s) return true;
  const Instant now = loop_.now();
  const double regained = to_seconds(now - std::exchange(counted_at_, now)) / to_seconds(config.request_interval);
  used_ = std::clamp<double>(used_ - regained, 0, config.request_burst);
  if (used_ + 1 > config.request_burst) return false;
  ++used_;
  return true;
}

}  // namespace rollcall::monitoring
