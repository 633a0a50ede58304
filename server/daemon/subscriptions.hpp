#pragma once

#include <nlohmann/json_fwd.hpp>

#include "server/config/process.hpp"

// The daemon's part in subscriptions: reading the shared secrets, and reporting on subscribers.

namespace rollcall::daemon {

/// Reads the file that ROLLCALL_CACHE_KEY_FILE names, if it is set. Throws InputError.
void read_shared_secrets(dns::SharedSecrets& secrets, const Environment& environment, Instant now);
/// Rereads that file every second, so that the secrets can be rotated.
[[nodiscard]] Handle follow_shared_secrets(config::Process& process);

void expose_subscribers(monitoring::Exposition& out, const dns::SubscriptionHub& hub);
nlohmann::json describe_secrets(const dns::SharedSecrets& secrets);
nlohmann::json describe_subscribers(const dns::SubscriptionHub& hub);

}  // namespace rollcall::daemon
