#include "server/daemon/subscriptions.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/os/files.hpp"

namespace rollcall::daemon {
namespace {

constexpr const char* key_file_variable = "ROLLCALL_CACHE_KEY_FILE";

}  // namespace

void read_shared_secrets(dns::SharedSecrets& secrets, const Environment& environment, Instant now) {
  const std::string path = environment.get(key_file_variable);
  if (!path.empty()) secrets.update(read_byte_lines(path, 1 << 20), path, now);
}

Handle follow_shared_secrets(config::Process& process) {
  if (process.environment.get(key_file_variable).empty()) return nullptr;
  const auto read = [&process, complaints = std::make_shared<RepeatFilter>()] {
    try {
      read_shared_secrets(process.subscribers.secrets, process.environment, process.main_loop.now());
      process.subscribers.secrets.update_fingerprints();
      complaints->clear();
    } catch (const InputError& error) {
      if (complaints->is_new(error.what())) process.log.error("{} (keeping the secrets as they were)", error.what());
    }
  };
  process.loader_loop.post(read);
  return process.main_loop.every(1s, [&process, read] { process.loader_loop.post(read); });
}

void expose_subscribers(monitoring::Exposition& out, const dns::SubscriptionHub& hub) {
  const dns::SubscriptionHub::Counts counts = hub.counts();
  for (const auto& [has_key, count] : {std::pair{"true", counts.keyed}, {"false", counts.anonymous}})
    out.gauge({"rollcall_subscribers", "Node caches that are subscribed."}, {{"keyed", has_key}},
              static_cast<double>(count));
  out.counter({"rollcall_subscriptions_refused_total", "Node caches that found no room."}, {},
              static_cast<double>(counts.refused));
  out.counter({"rollcall_invalidations_sent_total", "Tags that node caches were told to expire."}, {},
              static_cast<double>(hub.invalidations_sent));
  out.histogram({"rollcall_invalidation_delay_seconds", "Time from a change in the records to telling a node cache."},
                {}, hub.invalidation_delays);
}

nlohmann::json describe_secrets(const dns::SharedSecrets& secrets) {
  nlohmann::json list = nlohmann::json::array();
  for (const auto& [text, is_retiring] : secrets.fingerprints())
    list.push_back({{"fingerprint", text}, {"retiring", is_retiring}});
  return list;
}

nlohmann::json describe_subscribers(const dns::SubscriptionHub& hub) {
  const dns::SubscriptionHub::Counts counts = hub.counts();
  return {{"keyed", counts.keyed},
          {"anonymous", counts.anonymous},
          {"refused", counts.refused},
          {"invalidations", hub.invalidations_sent.load()}};
}

}  // namespace rollcall::daemon
