#include "watch/kube/api_client.hpp"

#include "watch/kube/credentials.hpp"

namespace rollcall::watch::kube {

std::unique_ptr<HttpClient> make_http_client(EventLoop& loop, const Access& access) {
  auto credentials = std::make_unique<Credentials>(access, loop);
  // Bad files are reported at once. A credential plugin is not run yet, since it may need the network to come up.
  if (!access.plugin) {
    const TlsSettings& tls = credentials->get()->tls;
    if (access.server.secure) make_tls_client_context(tls);
  }
  return rollcall::make_http_client(loop, {access.server, access.proxy, access.tls_server_name},
                                    std::move(credentials));
}

}  // namespace rollcall::watch::kube
