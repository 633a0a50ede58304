#include "base/http/beast_client.hpp"

#include <netinet/tcp.h>

#include <sstream>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <fmt/format.h>

#include "base/net/resolver.hpp"
#include "base/net/sockets.hpp"
#include "base/text.hpp"

// GCC 12 destroys some temporaries inside a co_await expression twice, so only named variables are passed in them.
namespace rollcall {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using boost::system::error_code;

/// This timeout applies separately to each of the server's addresses.
constexpr Duration connect_timeout = 4s;
/// A handshake needs the server's CPU, so it is slow when the server is overloaded. client-go allows the same time.
constexpr Duration handshake_timeout = 10s;
/// Load balancers drop idle connections without notice, some after only a minute.
constexpr Duration max_idle_time = 30s;
constexpr Duration credentials_poll_interval = 10ms;
constexpr size_t max_idle_connections = 16;
constexpr size_t read_size = 16 << 10;
/// A large body is given this capacity at once, which is enough for a page of 500 API objects. Untouched memory costs
/// nothing, whereas each doubling of a string would fault in new pages.
constexpr size_t usual_page_size = 4 << 20;

struct HttpConnection {
  HttpConnection(asio::io_context& io, std::shared_ptr<asio::ssl::context> tls_context)
      : context(std::move(tls_context)), stream(io, *context) {}

  tcp::socket& socket() { return stream.next_layer(); }

  /// An idle connection has nothing to read, unless the server has closed it.
  bool is_reusable() {
    char byte = 0;
    return ::recv(socket().native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
  }

  std::shared_ptr<asio::ssl::context> context;
  asio::ssl::stream<tcp::socket> stream;
  Instant idle_since;
};

/// Detects a dead peer in about 20 s, unless a proxy in between answers the keepalive probes.
void enable_keepalive(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 20'000);
  ::fcntl(socket, F_SETFD, FD_CLOEXEC);
}

/// The credentials and the idle connections that all calls share.
class HttpConnectionPool {
 public:
  HttpConnectionPool(EventLoop& event_loop, HttpOrigin destination, std::unique_ptr<HttpCredentials> source)
      : loop(event_loop), origin(std::move(destination)), credentials(std::move(source)) {}

  /// Returns an idle connection if there is one, and otherwise a new one that is not connected yet.
  std::unique_ptr<HttpConnection> take(const TlsSettings& settings) {
    if (!context_ || settings != settings_) {
      context_ = make_tls_client_context(origin.server.secure ? settings : TlsSettings{.verify = false});
      settings_ = settings;
    }
    while (!idle_.empty()) {
      auto connection = std::move(idle_.back());
      idle_.pop_back();
      const bool fresh = connection->context == context_ && loop.now() - connection->idle_since < max_idle_time;
      if (fresh && connection->is_reusable()) return connection;
    }
    return std::make_unique<HttpConnection>(loop.context(), context_);
  }

  void give_back(std::unique_ptr<HttpConnection> connection) {
    connection->idle_since = loop.now();
    if (idle_.size() < max_idle_connections) idle_.push_back(std::move(connection));
  }

  bool verifies_server() const { return settings_.verify; }

  /// Called after a failure, since whatever broke one connection has probably broken the others.
  void drop_idle() { idle_.clear(); }

  EventLoop& loop;
  const HttpOrigin origin;
  const std::unique_ptr<HttpCredentials> credentials;

 private:
  TlsSettings settings_;
  std::shared_ptr<asio::ssl::context> context_;
  std::vector<std::unique_ptr<HttpConnection>> idle_;
};

/// One request and its response.
class HttpCall {
 public:
  HttpCall(std::shared_ptr<HttpConnectionPool> pool, HttpRequest request)
      : pool_(std::move(pool)), request_(std::move(request)) {}

  static awaitable<void> run(std::shared_ptr<HttpCall> call, HttpClient::Done done) {
    HttpResponse response;
    try {
      if (!call->abandoned_) response = co_await call->exchange();
    } catch (const boost::system::system_error& error) {
      response.failure = (call->is_at_proxy_ ? "the proxy: " : "") + call->explain(error.code());
    } catch (const std::exception& error) {
      response.failure = error.what();
    }
    call->deadline_.reset();
    call->step_deadline_.reset();
    // A call starts within send(), but must not fail before that has returned.
    if (response.status == 0) co_await asio::post(call->pool_->loop.context(), use_awaitable);
    if (call->abandoned_) co_return;
    if (response.status == 0) call->pool_->drop_idle();
    if (response.status == 401) call->pool_->credentials->invalidate();
    done(std::move(response));
  }

  void abandon() {
    abandoned_ = true;
    deadline_.reset();
    step_deadline_.reset();
    close();
  }

 private:
  using Parser = http::response_parser<http::string_body>;

  awaitable<HttpResponse> exchange() {
    limit_exchange(request_.timeout);
    const HttpCredentials::Current* credentials = nullptr;
    for (asio::steady_timer pause(pool_->loop.context()); (credentials = pool_->credentials->get()) == nullptr;) {
      pause.expires_after(credentials_poll_interval);
      co_await pause.async_wait(use_awaitable);
      throw_if_ended();
    }
    const std::string message = serialize(credentials->token);
    connection_ = pool_->take(credentials->tls);
    if (!connection_->socket().is_open()) co_await connect();
    throw_if_ended();

    step_deadline_.reset();
    const auto bytes = asio::buffer(message);
    if (is_secure()) {
      co_await asio::async_write(connection_->stream, bytes, use_awaitable);
    } else {
      co_await asio::async_write(connection_->socket(), bytes, use_awaitable);
    }

    Parser parser;
    parser.eager(true);
    parser.body_limit(boost::none);  // Beast's limit is cumulative, and so would end every healthy watch.
    boost::beast::flat_buffer buffer(4 * read_size);
    co_await read_response(parser, buffer);

    auto& reply = parser.get();
    if (request_.on_upgraded_data) {
      // The API server also closes the connection after it has relayed a kubelet's refusal, and does not say so.
      if (reply.result() == http::status::switching_protocols) co_await read_upgraded(buffer);
    } else if (reply.keep_alive() && connection_->socket().is_open()) {
      pool_->give_back(std::move(connection_));
    }
    const auto retry_after = parse_integer<uint16_t>(std::string(reply[http::field::retry_after]));
    co_return HttpResponse{static_cast<int>(reply.result_int()), "", std::move(reply.body()),
                           1s * retry_after.value_or(0)};
  }

  /// Reads one byte at a time, because whatever follows the proxy's response belongs to the server.
  awaitable<void> open_tunnel(const Proxy& proxy) {
    limit_step(connect_timeout);
    std::string received;
    while (!proxy.has_connected(received)) {
      const std::string message = proxy.reply_to(received, pool_->origin.server);
      const auto outgoing = asio::buffer(message);
      if (!message.empty()) co_await asio::async_write(connection_->socket(), outgoing, use_awaitable);
      const auto incoming = asio::buffer(&received.append(1, '\0').back(), 1);
      co_await connection_->socket().async_read_some(incoming, use_awaitable);
      throw_if_ended();
    }
  }

  awaitable<std::vector<Address>> resolve(std::string host) {
    ResolvedHost found;
    asio::steady_timer done(pool_->loop.context(), request_.timeout);
    const Handle lookup = resolve_host(pool_->loop, host, {}, [&](ResolvedHost result) {
      found = std::move(result);
      done.cancel();
    });
    error_code cancelled;
    auto token = asio::redirect_error(use_awaitable, cancelled);
    co_await done.async_wait(token);
    throw_if_ended();
    if (found.addresses.empty())
      throw std::runtime_error("cannot find an address for " + quote(host) + ": " + found.failure);
    co_return found.addresses;
  }

  awaitable<void> connect() {
    const Url& server = pool_->origin.server;
    const std::optional<Proxy>& proxy = pool_->origin.proxy;
    const std::string host = proxy ? proxy->host : server.host;
    const uint16_t port_number = proxy ? proxy->port : server.port;
    is_at_proxy_ = proxy.has_value();
    const std::vector<Address> addresses = co_await resolve(host);

    error_code error = asio::error::host_not_found;
    auto token = asio::redirect_error(use_awaitable, error);
    for (const Address& address : addresses) {
      const tcp::endpoint endpoint(asio::ip::make_address(address.to_string()), port_number);
      throw_if_ended();
      if (!error) break;
      close();
      limit_step(connect_timeout);
      co_await connection_->socket().async_connect(endpoint, token);
    }
    if (error) throw boost::system::system_error(error);
    enable_keepalive(connection_->socket().native_handle());
    if (proxy) co_await open_tunnel(*proxy);
    is_at_proxy_ = false;
    if (!is_secure()) co_return;

    const std::string& name = pool_->origin.tls_server_name;
    expect_server_name(connection_->stream.native_handle(), name.empty() ? server.host : name);
    limit_step(handshake_timeout);
    co_await connection_->stream.async_handshake(asio::ssl::stream_base::client, use_awaitable);
  }

  /// `buffer` holds the bytes that arrived together with the response's header.
  awaitable<void> read_upgraded(boost::beast::flat_buffer& buffer) {
    while (!request_.on_upgraded_data({static_cast<const char*>(buffer.data().data()), buffer.size()})) {
      buffer.clear();
      const auto room = buffer.prepare(read_size);
      size_t size = 0;
      if (is_secure()) {
        size = co_await connection_->stream.async_read_some(room, use_awaitable);
      } else {
        size = co_await connection_->socket().async_read_some(room, use_awaitable);
      }
      throw_if_ended();
      buffer.commit(size);
    }
  }

  awaitable<void> read_response(Parser& parser, boost::beast::flat_buffer& buffer) {
    error_code error;
    auto token = asio::redirect_error(use_awaitable, error);
    while (!parser.is_done()) {
      const auto room = buffer.prepare(read_size);
      if (request_.silence_timeout) limit_step(*request_.silence_timeout);
      size_t size = 0;
      if (is_secure()) {
        size = co_await connection_->stream.async_read_some(room, token);
      } else {
        size = co_await connection_->socket().async_read_some(room, token);
      }
      throw_if_ended();
      buffer.commit(size);

      if (error == asio::error::eof && parser.got_some()) parser.put_eof(error);
      while (!error && buffer.size() > 0 && !parser.is_done()) buffer.consume(parser.put(buffer.data(), error));
      if (error && error != http::error::need_more) throw boost::system::system_error(error);
      hand_over_body(parser);
    }
  }

  void hand_over_body(Parser& parser) {
    if (!parser.is_header_done()) return;
    std::string& body = parser.get().body();
    if (request_.on_data && parser.get().result() == http::status::ok) {
      if (const auto limit = std::exchange(request_.stream_timeout, std::nullopt)) limit_exchange(*limit);
      request_.on_data(body);
      body.clear();
    } else if (body.size() > request_.max_body_mib << 20) {
      throw std::runtime_error(fmt::format("the response is larger than the limit of {} MiB", request_.max_body_mib));
    } else if (body.size() > read_size && body.capacity() < usual_page_size &&
               usual_page_size <= request_.max_body_mib << 20) {
      body.reserve(usual_page_size);
    }
  }

  std::string serialize(const std::string& token) {
    http::request<http::string_body> message;
    message.method_string(request_.method);
    message.target(pool_->origin.server.prefix + request_.target);
    message.set(http::field::host, pool_->origin.server.authority());
    message.set(http::field::user_agent, "rollcall/" ROLLCALL_VERSION);
    message.set(http::field::accept, request_.accept);
    // As with client-go, a token never travels in the clear.
    if (!token.empty() && is_secure()) message.set(http::field::authorization, "Bearer " + token);
    if (!request_.content_type.empty()) message.set(http::field::content_type, request_.content_type);
    for (const auto& [name, value] : request_.headers) message.set(name, value);
    message.body() = std::move(request_.body);
    message.prepare_payload();
    std::ostringstream text;
    text << message;
    return text.str();
  }

  void throw_if_ended() const {
    if (abandoned_ || expired_) throw boost::system::system_error(asio::error::operation_aborted);
  }

  void limit_exchange(Duration limit) {
    deadline_ = pool_->loop.after(limit, [this] {
      expired_ = true;
      close();
    });
  }

  void limit_step(Duration limit) {
    step_expired_ = false;
    step_deadline_ = pool_->loop.after(limit, [this] {
      step_expired_ = true;
      close();
    });
  }

  void close() {
    error_code ignored;
    if (connection_) connection_->socket().close(ignored);
  }

  std::string explain(error_code error) const {
    if (expired_ || step_expired_) return std::string(HttpResponse::timed_out);
    if (error == asio::error::eof || error == asio::ssl::error::stream_truncated) return "the connection was closed";
    const bool verified = connection_ && pool_->verifies_server();
    return error.message() + (verified ? verification_failure(connection_->stream.native_handle()) : "");
  }

  bool is_secure() const { return pool_->origin.server.secure; }

  std::shared_ptr<HttpConnectionPool> pool_;
  HttpRequest request_;
  std::unique_ptr<HttpConnection> connection_;
  Handle deadline_;
  Handle step_deadline_;
  bool expired_ = false;
  bool step_expired_ = false;
  bool is_at_proxy_ = false;
  bool abandoned_ = false;
};

class BeastClient final : public HttpClient {
 public:
  explicit BeastClient(std::shared_ptr<HttpConnectionPool> pool) : pool_(std::move(pool)) {}

  Handle send(HttpRequest request, Done done) override {
    const auto call = std::make_shared<HttpCall>(pool_, std::move(request));
    asio::co_spawn(pool_->loop.context(), HttpCall::run(call, std::move(done)), [](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
    });
    return {call.get(), [call](void*) { call->abandon(); }};
  }

 private:
  std::shared_ptr<HttpConnectionPool> pool_;
};

class NoCredentials final : public HttpCredentials {
 public:
  const Current* get() override { return &none_; }

 private:
  Current none_{"", {.verify = false}};
};

}  // namespace

std::unique_ptr<HttpClient> make_http_client(EventLoop& loop, HttpOrigin origin,
                                             std::unique_ptr<HttpCredentials> credentials) {
  return std::make_unique<BeastClient>(
      std::make_shared<HttpConnectionPool>(loop, std::move(origin), std::move(credentials)));
}

std::unique_ptr<HttpClient> make_probe_client(EventLoop& loop, Url server) {
  return make_http_client(loop, {std::move(server)}, std::make_unique<NoCredentials>());
}

}  // namespace rollcall
