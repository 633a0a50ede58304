#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/loop/scheduler.hpp"

namespace rollcall {

struct HttpRequest {
  std::string method = "GET";
  std::string target;
  std::string accept = "application/json";
  std::string content_type = {};
  std::string body = {};
  std::vector<std::pair<std::string, std::string>> headers = {};
  /// Limits the whole exchange, from getting credentials and connecting to the last byte.
  Duration timeout = 30s;
  /// Limits each wait for more of the response.
  std::optional<Duration> silence_timeout = {};

  /// Of a body that is not handed to `on_data`.
  size_t max_body_mib = 256;

  /// If set, gets a 200 response's body piece by piece, starting with an empty piece when the header arrives.
  /// What it throws ends the request as a failure.
  std::function<void(std::string_view)> on_data = {};
  /// If set, gets what follows a 101 response piece by piece, until it returns true. It too may throw.
  std::function<bool(std::string_view)> on_upgraded_data = {};
};

struct HttpResponse {
  static constexpr std::string_view timed_out = "timed out";

  /// 0 if the exchange broke off.
  int status = 0;
  /// Why the exchange broke off.
  std::string failure = {};
  std::string body = {};
  Duration retry_after = {};
};

/// Requests to one API server.
class HttpClient {
 public:
  using Done = std::function<void(HttpResponse)>;

  virtual ~HttpClient() = default;
  /// Dropping the handle abandons the request.
  [[nodiscard]] virtual Handle send(HttpRequest request, Done done) = 0;
};

}  // namespace rollcall
