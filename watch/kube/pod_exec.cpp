#include "watch/kube/pod_exec.hpp"

#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/http/url.hpp"
#include "base/random.hpp"
#include "watch/kube/codec.hpp"
#include "watch/objects/field.hpp"

namespace rollcall::watch::kube {
namespace {

struct WebSocketFrame {
  enum Opcode : uint8_t { close = 8 };

  bool is_final;
  uint8_t opcode;
  std::string_view payload;
};

/// Takes one frame off the front of `bytes`, if it is complete.
std::optional<WebSocketFrame> take_websocket_frame(std::string_view& bytes) {
  if (bytes.size() < 2) return std::nullopt;
  const auto first = static_cast<uint8_t>(bytes[0]);
  uint64_t size = static_cast<uint8_t>(bytes[1]);
  // The reserved bits and the mask bit must be clear: no extension was offered, and servers do not mask frames.
  if ((first & 0x70) != 0 || size > 127) throw std::runtime_error("the stream is not one of WebSocket frames");
  const size_t header_size = size == 127 ? 10 : size == 126 ? 4 : 2;
  if (bytes.size() < header_size) return std::nullopt;
  if (header_size > 2) size = 0;
  for (const char byte : bytes.substr(2, header_size - 2)) size = size << 8 | static_cast<uint8_t>(byte);
  if (bytes.size() - header_size < size) return std::nullopt;
  const WebSocketFrame frame{(first & 0x80) != 0, static_cast<uint8_t>(first & 0x0f), bytes.substr(header_size, size)};
  bytes.remove_prefix(header_size + size);
  return frame;
}

}  // namespace

bool ExecStream::receive(std::string_view bytes) {
  received_ += bytes.size();
  if (received_ > max_size) throw std::runtime_error(fmt::format("it printed more than {} MiB", max_size >> 20));
  std::string_view rest = input_.append(bytes);
  while (const auto frame = take_websocket_frame(rest)) {
    if (frame->opcode == WebSocketFrame::close) throw std::runtime_error("the stream ended before the command did");
    // Pings are ignored, since the command ends before the server would miss a pong.
    if (frame->opcode > WebSocketFrame::close) continue;
    message_ += frame->payload;
    if (frame->is_final && take_message(std::exchange(message_, {}))) return true;
  }
  input_.erase(0, input_.size() - rest.size());
  return false;
}

bool ExecStream::take_message(std::string_view message) {
  // The container runtime starts by sending an empty message.
  if (message.size() < 2) return false;
  const std::string_view data = message.substr(1);
  if (message[0] == 1) result_.output += data;
  if (message[0] == 2) result_.errors += data;
  if (message[0] != 3) return false;
  const Json status = Json::parse(data, nullptr, /*allow_exceptions=*/false);
  if (!status.is_object()) throw std::runtime_error("the command's outcome is not a Status");
  if (Field(status)["status"].text() == "Success") return true;
  result_.failure = Field(status)["message"].text();
  if (result_.failure.empty()) result_.failure = "the command failed";
  return true;
}

Handle exec_in_pod(HttpClient& client, const ExecRequest& request, std::function<void(ExecResult)> done) {
  const auto stream = std::make_shared<ExecStream>();
  HttpRequest http{
      .target = fmt::format("/api/v1/namespaces/{}/pods/{}/exec?stdout=true&stderr=true&container={}",
                            url_escape(request.pod.ns), url_escape(request.pod.name), url_escape(request.container)),
      .accept = "application/json, */*",
      .timeout = request.timeout,
      .max_body_mib = 1,
      .on_upgraded_data = [stream](std::string_view bytes) { return stream->receive(bytes); }};
  for (const std::string& word : request.command) http.target += "&command=" + url_escape(word);
  // The key is 16 bytes in Base64. Version 5 of the protocol only adds a way to end the input, and needs
  // Kubernetes 1.30.
  http.headers = {
      {"Connection", "Upgrade"},
      {"Upgrade", "websocket"},
      {"Sec-WebSocket-Version", "13"},
      {"Sec-WebSocket-Key", fmt::format("{:016x}{:05x}A==", unpredictable_number(), unpredictable_number() >> 44)},
      {"Sec-WebSocket-Protocol", "v4.channel.k8s.io"}};
  return client.send(std::move(http), [stream, done = std::move(done)](const HttpResponse& response) {
    if (response.status == 101) return done(std::move(stream->result()));
    ExecResult result{.failure = response.status == 0 ? response.failure
                                                      : read_status(response.status, response.body).message};
    if (result.failure.empty()) result.failure = fmt::format("HTTP status {}", response.status);
    if (response.status == 429) result.retry_after = response.retry_after;
    done(std::move(result));
  });
}

}  // namespace rollcall::watch::kube
