#include <algorithm>
#include <array>
#include <new>
#include <unordered_map>

#include <nghttp2/nghttp2.h>

#include "base/text.hpp"
#include "dns/forward/https/session.hpp"
#include "dns/wire/protocol.hpp"

namespace rollcall::dns {
namespace {

class Http2Session final : public DohSession {
 public:
  explicit Http2Session(DohOptions options) : options_(std::move(options)) {
    nghttp2_session_callbacks* callbacks = nullptr;
    require_memory(nghttp2_session_callbacks_new(&callbacks));
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_session* session = nullptr;
    const int result = nghttp2_session_client_new(&session, callbacks, this);
    nghttp2_session_callbacks_del(callbacks);
    require_memory(result);
    session_.reset(session);

    const nghttp2_settings_entry no_push{NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    require_memory(nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, &no_push, 1));
    // By default one large reply would fill the window of the whole connection.
    require_memory(nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, 1 << 20));
  }

  size_t stream_limit() const override {
    if (!has_settings_) return 1;
    return std::min(max_streams,
                    nghttp2_session_get_remote_settings(session_.get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS));
  }
  bool knows_stream_limit() const override { return has_settings_; }
  bool has_room() const override { return streams_.size() < stream_limit() && !is_ending(); }
  bool is_ending() const override {
    return !failure().empty() || nghttp2_session_check_request_allowed(session_.get()) == 0;
  }

  StreamId start(std::string_view query) override {
    const std::string path = options_.path_for(query);
    const std::string size = std::to_string(query.size());
    const std::array headers{header(":method", options_.uses_get ? "GET" : "POST"),
                             header(":scheme", "https"),
                             header(":authority", options_.authority),
                             header(":path", path),
                             header("user-agent", "rollcall"),
                             header("accept", DohOptions::media_type),
                             header("content-type", DohOptions::media_type),
                             header("content-length", size)};
    const nghttp2_data_provider body{{}, read_request_body};
    const StreamId id =
        nghttp2_submit_request(session_.get(), nullptr, headers.data(), headers.size() - (options_.uses_get ? 1 : 0),
                               options_.uses_get ? nullptr : &body, nullptr);
    require_memory(id);
    streams_[id].unsent = query;
    return id;
  }

  void cancel(StreamId stream) override {
    if (streams_.contains(stream)) nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, stream, NGHTTP2_CANCEL);
  }

  void receive(std::string_view bytes) override {
    if (!failure().empty()) return;
    check(nghttp2_session_mem_recv(session_.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()));
  }

  std::string take_output() override {
    std::string output;
    while (failure().empty()) {
      const uint8_t* bytes = nullptr;
      const ssize_t size = nghttp2_session_mem_send(session_.get(), &bytes);
      check(size);
      if (size <= 0) break;
      output += as_text(bytes, static_cast<size_t>(size));
    }
    return output;
  }

 private:
  /// One lost packet delays all of a connection's streams, so their number is limited.
  static constexpr uint32_t max_streams = 256;

  /// A stream counts against the limit until it is closed, so a server that does not read cannot make the output grow
  /// without bound.
  struct Stream {
    std::string unsent;
    Response response;
    bool is_reported = false;
  };

  static void require_memory(int result) {
    if (result < 0) throw std::bad_alloc();
  }

  void check(ssize_t result) {
    if (result < 0) fail(std::string("HTTP/2: ") + nghttp2_strerror(static_cast<int>(result)));
  }

  static std::string_view as_text(const uint8_t* bytes, size_t size) {
    return {reinterpret_cast<const char*>(bytes), size};
  }

  /// The casts are safe: nghttp2 copies the name and the value, and changes neither.
  static nghttp2_nv header(std::string_view name, std::string_view value) {
    const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
    return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
  }

  /// Runs `step` if the stream has no result yet. No exception may pass through nghttp2.
  template <typename Step>
  static int on_stream(void* context, StreamId id, const Step& step) {
    auto& self = *static_cast<Http2Session*>(context);
    const auto found = self.streams_.find(id);
    try {
      if (found != self.streams_.end() && !found->second.is_reported) step(self, found->second);
    } catch (const std::exception&) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    return 0;
  }

  static ssize_t read_request_body(nghttp2_session* /*session*/, StreamId id, uint8_t* out, size_t room,
                                   uint32_t* flags, nghttp2_data_source* /*source*/, void* context) {
    auto& streams = static_cast<Http2Session*>(context)->streams_;
    const auto found = streams.find(id);
    if (found == streams.end()) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    std::string& unsent = found->second.unsent;
    const size_t size = unsent.copy(reinterpret_cast<char*>(out), room);
    if (unsent.erase(0, size).empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                       const uint8_t* value, size_t value_size, uint8_t /*flags*/, void* context) {
    return on_stream(context, frame->hd.stream_id, [&](Http2Session&, Stream& stream) {
      const std::string_view text = as_text(value, value_size);
      if (as_text(name, name_size) == ":status") stream.response.status = parse_integer<unsigned>(text).value_or(0);
      if (as_text(name, name_size) == "age") stream.response.age = text;
    });
  }

  static int on_data(nghttp2_session* /*session*/, uint8_t /*flags*/, StreamId id, const uint8_t* bytes, size_t size,
                     void* context) {
    return on_stream(context, id, [&](Http2Session& self, Stream& stream) {
      if (stream.response.body.size() + size <= max_message_size) {
        stream.response.body += as_text(bytes, size);
        return;
      }
      stream.is_reported = true;
      self.report({.stream = id, .failure = std::string(body_too_large)});
      self.cancel(id);
    });
  }

  static int on_frame_received(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* context) {
    const nghttp2_frame_hd& head = frame->hd;
    if (head.type == NGHTTP2_SETTINGS) static_cast<Http2Session*>(context)->has_settings_ = true;
    if ((head.type != NGHTTP2_DATA && head.type != NGHTTP2_HEADERS) || (head.flags & NGHTTP2_FLAG_END_STREAM) == 0)
      return 0;
    return on_stream(context, head.stream_id, [&](Http2Session& self, Stream& stream) {
      stream.is_reported = true;
      self.report_response(head.stream_id, std::move(stream.response));
    });
  }

  /// nghttp2 sends GOAWAY only when the server has broken the protocol.
  static int on_frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* context) {
    if (frame->hd.type != NGHTTP2_GOAWAY) return 0;
    static_cast<Http2Session*>(context)->check(NGHTTP2_ERR_PROTO);
    return 0;
  }

  /// nghttp2 also reports the streams that a GOAWAY excludes as refused.
  static int on_stream_closed(nghttp2_session* /*session*/, StreamId id, uint32_t code, void* context) {
    const int result = on_stream(context, id, [&](Http2Session& self, Stream&) {
      self.report({.stream = id,
                   .failure = std::string("the HTTP/2 stream was reset with ") + nghttp2_http2_strerror(code),
                   .was_refused = code == NGHTTP2_REFUSED_STREAM});
    });
    static_cast<Http2Session*>(context)->streams_.erase(id);
    return result;
  }

  DohOptions options_;
  bool has_settings_ = false;
  std::unordered_map<StreamId, Stream> streams_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_{nullptr, nghttp2_session_del};
};

}  // namespace

std::unique_ptr<Session> DohSession::over_http2(DohOptions options) {
  return std::make_unique<Http2Session>(std::move(options));
}

}  // namespace rollcall::dns
