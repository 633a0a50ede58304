#include "server/monitoring/http.hpp"

#include <sstream>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

namespace rollcall::monitoring {

namespace http = boost::beast::http;

namespace {

std::string to_http_response(Page page, bool has_body) {
  http::response<http::string_body> response(http::int_to_status(page.status), 11, std::move(page.body));
  response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
  for (const auto& [name, value] : page.headers) response.set(name, value);
  response.keep_alive(false);
  response.prepare_payload();
  std::ostringstream text;
  text << response.base();
  if (has_body) text << response.body();
  return text.str();
}

}  // namespace

Respond respond_with_http(std::function<void(const PageRequest&, const SendPage&)> serve) {
  return [serve = std::move(serve)](std::string_view received, const Send& send) {
    http::request_parser<http::string_body> parser;
    boost::system::error_code error;
    parser.put(boost::asio::buffer(received), error);
    if (error == http::error::need_more) return false;

    const std::string target(parser.get().target());
    const SendPage send_page = [send, has_body = parser.get().method() != http::verb::head](Page page) {
      send(to_http_response(std::move(page), has_body));
    };
    if (error) {
      send_page({400, "bad request\n"});
    } else {
      serve({target.substr(0, target.find('?')), std::string(parser.get()[http::field::authorization])}, send_page);
    }
    return true;
  };
}

}  // namespace rollcall::monitoring
