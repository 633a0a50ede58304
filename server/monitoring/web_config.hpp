#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/net/address.hpp"
#include "base/time.hpp"
#include "base/tls/server.hpp"

namespace rollcall::monitoring {

/// The web configuration file of Prometheus's exporters.
struct WebConfig {
  /// Null for plain HTTP.
  std::shared_ptr<const TlsServerContext> tls;
  ClientAuth client_auth = ClientAuth::none;
  bool has_client_authorities = false;
  bool has_allowed_names = false;
  std::map<std::string, std::string> headers;
  /// Maps each user name to its bcrypt hash. If it is empty, no password is required.
  std::map<std::string, std::string> users;
  /// A token bucket that gains one request for each interval, up to the burst. An interval of 0 means no limit.
  Duration request_interval{};
  uint32_t request_burst = 0;
};

using ReadFile = std::function<std::string(const std::string& path)>;
/// `read` is called for `path` and for each file that it refers to. Throws InputError.
WebConfig load_web_config(const std::string& path, const ReadFile& read);

/// Returns the current configuration, which changes with its file.
using WebConfigSource = std::function<std::shared_ptr<const WebConfig>()>;
using WebConfigs = std::map<SocketAddress, WebConfigSource>;

/// Throws InputError if `next` drops TLS, passwords or a client certificate check that `last` has. The likely cause is
/// a partly written file, which must not expose the metrics.
void expect_no_less_protection(const WebConfig& last, const WebConfig& next, const std::string& path);

}  // namespace rollcall::monitoring
