#include "embedded/pods/prober.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "base/http/beast_client.hpp"

namespace rollcall::embedded {
namespace {

namespace asio = boost::asio;

Handle probe_tcp(EventLoop& loop, const Probe& probe, const Address& address, std::function<void(bool)> done) {
  struct Attempt {
    asio::ip::tcp::socket socket;
    Handle deadline = {};
  };
  auto attempt = std::make_shared<Attempt>(Attempt{asio::ip::tcp::socket(loop.context())});
  attempt->deadline = loop.after(probe.timeout, [&socket = attempt->socket] {
    boost::system::error_code ignored;
    socket.close(ignored);
  });
  attempt->socket.async_connect(
      {asio::ip::make_address(address.to_string()), probe.port},
      [alive = std::weak_ptr(attempt), done = std::move(done)](boost::system::error_code error) {
        if (!alive.expired()) done(!error);
      });
  return attempt;
}

Handle probe_http(EventLoop& loop, const Probe& probe, const Address& address, std::function<void(bool)> done) {
  // Like a kubelet, it verifies no certificate. Unlike one, it follows no redirect.
  const auto client = make_probe_client(loop, {probe.https, address.to_string(), probe.port, ""});
  return client->send({.target = probe.path, .accept = "*/*", .headers = probe.headers, .timeout = probe.timeout},
                      [done = std::move(done)](const HttpResponse& response) {
                        done(response.status >= 200 && response.status < 400);
                      });
}

}  // namespace

Prober make_prober(EventLoop& loop) {
  return [&loop](const Probe& probe, const Address& address, std::function<void(bool)> done) {
    return (probe.path.empty() ? probe_tcp : probe_http)(loop, probe, address, std::move(done));
  };
}

}  // namespace rollcall::embedded
