#pragma once

#include <memory>

#include "base/http/client.hpp"
#include "base/http/proxy.hpp"
#include "base/loop/event_loop.hpp"
#include "base/tls/client.hpp"

namespace rollcall {

/// The server that an HttpClient talks to, and how to reach it.
struct HttpOrigin {
  Url server;
  std::optional<Proxy> proxy = {};
  /// The name that the server's certificate must have, if it is not the URL's host.
  std::string tls_server_name = {};
};

/// Supplies a client's bearer token and TLS settings, which may change while it runs.
class HttpCredentials {
 public:
  struct Current {
    std::string token;
    TlsSettings tls;
  };

  virtual ~HttpCredentials() = default;
  /// Returns null while new credentials are being fetched. Throws if there are none.
  virtual const Current* get() = 0;
  /// Called when the server has refused the credentials.
  virtual void invalidate() {}
};

/// Makes an HTTP/1.1 client with a pool of kept-alive connections.
std::unique_ptr<HttpClient> make_http_client(EventLoop& loop, HttpOrigin origin,
                                             std::unique_ptr<HttpCredentials> credentials);

/// Makes a client for probes. Like the kubelet, it sends no credentials and does not verify certificates.
std::unique_ptr<HttpClient> make_probe_client(EventLoop& loop, Url server);

}  // namespace rollcall
