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
  /// Each one's bcrypt hash. Without any, nobody needs a password.
  std::map<std::string, std::string> users;
  /// One more request is allowed after each interval, up to the burst. 0 for no limit.
  Duration request_interval{};
  uint32_t request_burst = 0;
};

using ReadFile = std::function<std::string(const std::string& path)>;
/// `read` gives the file at `path`, and those that it names. Throws InputError.
WebConfig load_web_config(const std::string& path, const ReadFile& read);

/// Gives the configuration that is current.
using WebConfigSource = std::function<std::shared_ptr<const WebConfig>()>;
using WebConfigs = std::map<SocketAddress, WebConfigSource>;

/// Throws InputError if `next` lacks TLS, passwords or a check of clients that `last` has. The file may be half
/// written.
void expect_no_less_protection(const WebConfig& last, const WebConfig& next, const std::string& path);

}  // namespace rollcall::monitoring
