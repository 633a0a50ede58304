#pragma once

#include "base/http/client.hpp"
#include "watch/objects/objects.hpp"

namespace rollcall::watch::kube {

struct ExecRequest {
  Key pod;
  std::string container;
  /// The program and its arguments. No shell reads them.
  std::vector<std::string> command;
  Duration timeout = 30s;
};

struct ExecResult {
  std::string output = {};
  std::string errors = {};
  /// Why the command did not run, or did not succeed. Empty if it exited with 0.
  std::string failure = {};
  /// Set if the API server was too busy to start it.
  std::optional<Duration> retry_after = {};
};

/// Parses the server's side of an exec. It consists of WebSocket frames (RFC 6455 section 5.2), and the first byte of
/// each message names a stream.
class ExecStream {
 public:
  static constexpr size_t max_size = 16 << 20;

  /// Returns true once the command's outcome is known. Throws if the stream is malformed, or longer than `max_size`.
  bool receive(std::string_view bytes);
  ExecResult& result() { return result_; }

 private:
  bool take_message(std::string_view message);

  size_t received_ = 0;
  std::string input_;
  std::string message_;
  ExecResult result_;
};

/// Runs a command in a container, with no input, as `kubectl exec` does. Dropping the handle abandons it.
[[nodiscard]] Handle exec_in_pod(HttpClient& client, const ExecRequest& request, std::function<void(ExecResult)> done);

}  // namespace rollcall::watch::kube
