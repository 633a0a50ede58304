#include <optional>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>

#include "dns/forward/https/session.hpp"
#include "dns/wire/protocol.hpp"

namespace rollcall::dns {
namespace {

/// The session for a server that does not offer HTTP/2. It carries one query at a time.
class Http1Session final : public DohSession {
 public:
  explicit Http1Session(DohOptions options) : options_(std::move(options)) {}

  bool has_room() const override { return !parser_ && !is_ending(); }
  bool is_ending() const override { return is_last_ || !failure().empty(); }

  StreamId start(std::string_view query) override {
    output_ += fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: rollcall\r\nAccept: {}\r\nContent-Type: {}\r\n",
                           options_.uses_get ? "GET" : "POST", options_.path_for(query), options_.authority,
                           DohOptions::media_type, DohOptions::media_type);
    output_ += options_.uses_get ? "\r\n" : fmt::format("Content-Length: {}\r\n\r\n", query.size()).append(query);
    expect_response();
    return only_stream;
  }

  void cancel(StreamId /*stream*/) override { is_last_ = true; }

  void receive(std::string_view bytes) override {
    input_ += bytes;
    std::string_view rest = input_;
    while (parser_ && !rest.empty() && failure().empty()) {
      const size_t used = parse(rest);
      if (used == 0) break;
      rest.remove_prefix(used);
    }
    input_.erase(0, input_.size() - rest.size());
    if (!parser_ && !input_.empty()) fail("HTTP/1.1: the server sent more than its response");
    if (input_.size() > max_header_size) fail("HTTP/1.1: a line is too long");
  }

  std::string take_output() override { return std::exchange(output_, {}); }

 private:
  using Error = boost::beast::http::error;
  static constexpr StreamId only_stream = 1;
  static constexpr uint32_t max_header_size = 16 << 10;

  void expect_response() {
    parser_.emplace();
    parser_->header_limit(max_header_size);
    parser_->body_limit(max_message_size);
  }

  /// Returns how many bytes it has used.
  size_t parse(std::string_view bytes) {
    boost::system::error_code error;
    const size_t used = parser_->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
    if (error == Error::need_more) return used;
    if (error) {
      give_up(error == Error::body_limit ? std::string(body_too_large) : "HTTP/1.1: " + error.message());
    } else if (parser_->is_done()) {
      finish_response();
    } else if (parser_->is_header_done() && parser_->need_eof()) {
      // If only the end of the connection marked the end of the body, truncation could go unnoticed.
      give_up(fmt::format("HTTP status {} without a Content-Length", parser_->get().result_int()));
    }
    return used;
  }

  void finish_response() {
    auto& response = parser_->get();
    if (response.result_int() / 100 == 1) return expect_response();
    is_last_ |= !parser_->keep_alive();
    report_response(only_stream, {response.result_int(), std::string(response["Age"]), std::move(response.body())});
    parser_.reset();
  }

  void give_up(const std::string& cause) {
    report({.stream = only_stream, .failure = cause});
    fail(cause);
  }

  DohOptions options_;
  /// Set while a response is due.
  std::optional<boost::beast::http::response_parser<boost::beast::http::string_body>> parser_;
  std::string input_;
  std::string output_;
  bool is_last_ = false;
};

}  // namespace

std::unique_ptr<Session> DohSession::over_http1(DohOptions options) {
  return std::make_unique<Http1Session>(std::move(options));
}

}  // namespace rollcall::dns
