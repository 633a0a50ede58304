#pragma once

#include <future>

#include "base/http/beast_client.hpp"
#include "base/loop/scheduler.hpp"
#include "watch/kube/access.hpp"

namespace rollcall::watch::kube {

/// Loads the token and certificates that an Access refers to, and refreshes them.
class Credentials final : public HttpCredentials {
 public:
  Credentials(Access access, const Scheduler& clock) : access_(std::move(access)), clock_(clock) {}

  /// Rereads files every minute, and reruns the plugin when its credentials expire. Throws if there are none to use.
  /// Returns null while the plugin runs, which it does on a thread of its own.
  const Current* get() override;
  /// Call this when the server has rejected the credentials.
  void invalidate() override { current_.reset(); }

 private:
  Current load(const std::string& plugin_output);
  void read_plugin_output(const std::string& text, Current& current);

  Access access_;
  const Scheduler& clock_;
  std::optional<Current> current_;
  Instant fresh_until_;
  std::future<std::string> plugin_output_;
};

}  // namespace rollcall::watch::kube
