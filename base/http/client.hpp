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
  /// Takes the place of `timeout` when `on_data` gets its first piece, and counts from then.
  std::optional<Duration> stream_timeout = {};
  /// Limits each wait for more of the response.
  std::optional<Duration> silence_timeout = {};

  /// Limits the size of a response body that is not streamed to `on_data`.
  size_t max_body_mib = 256;

  /// If set, this receives the body of a 200 response in chunks, starting with an empty chunk when the header arrives.
  /// If it throws, the request fails.
  std::function<void(std::string_view)> on_data = {};
  /// If set, this receives the bytes that follow a 101 response, until it returns true. If it throws, the request
  /// fails.
  std::function<bool(std::string_view)> on_upgraded_data = {};
};

struct HttpResponse {
  static constexpr std::string_view timed_out = "timed out";

  /// The status is 0 if no complete response arrived.
  int status = 0;
  /// Says why no complete response arrived.
  std::string failure = {};
  std::string body = {};
  Duration retry_after = {};
};

/// Sends requests to one HTTP server.
class HttpClient {
 public:
  using Done = std::function<void(HttpResponse)>;

  virtual ~HttpClient() = default;
  /// Dropping the handle abandons the request.
  [[nodiscard]] virtual Handle send(HttpRequest request, Done done) = 0;
};

}  // namespace rollcall
