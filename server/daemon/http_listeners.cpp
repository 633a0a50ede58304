#include "server/daemon/http_listeners.hpp"

namespace rollcall::daemon {

HttpListeners::Sockets HttpListeners::bind(const config::HttpPaths& paths) const {
  Sockets sockets;
  for (const auto& [address, served] : paths) {
    // The port is shared, as in CoreDNS, since a pod on the host's network may run beside its successor.
    if (!listeners_.contains(address)) sockets.emplace(address, bind_socket(SOCK_STREAM, address, PortSharing::shared));
  }
  return sockets;
}

void HttpListeners::serve(config::HttpPaths paths, monitoring::WebConfigs web_configs, Sockets sockets) {
  web_configs_ = std::move(web_configs);
  paths_ = std::move(paths);
  std::erase_if(listeners_, [&](const auto& entry) { return !paths_.contains(entry.first); });
  for (auto& entry : sockets) {
    const auto guard = std::make_shared<monitoring::WebGuard>(process_.main_loop, process_.loader_loop);
    listeners_[entry.first] = monitoring::serve_requests(
        process_.main_loop, std::move(entry.second),
        [this, here = entry.first, guard](int /*socket*/, const Address& peer) { return receive(here, peer, *guard); });
  }
}

monitoring::ConnectionHandler HttpListeners::receive(const SocketAddress& here, const Address& peer,
                                                     monitoring::WebGuard& guard) {
  using namespace monitoring;
  const auto web = web_configs_.contains(here) ? web_configs_.at(here)() : std::make_shared<const WebConfig>();
  const auto serve_page = [this, here, peer, web, &guard, judging = std::make_shared<Handle>()](
                              const PageRequest& request, const SendPage& send) {
    *judging =
        guard.judge(*web, peer, request, [this, here, web, send, path = request.path](std::optional<Page> refusal) {
          Page page = refusal ? std::move(*refusal) : page_at(here, path);
          page.headers.insert(web->headers.begin(), web->headers.end());
          send(std::move(page));
        });
  };
  return {respond_with_http(serve_page),
          web->tls ? std::make_unique<TlsServerStream>(web->tls, peer, handshakes_, process_.handshake_loop) : nullptr};
}

monitoring::Page HttpListeners::page_at(const SocketAddress& here, std::string_view path) const {
  return paths_.at(here).contains(path) ? page_at_(path) : monitoring::Page{404, "404 page not found\n"};
}

}  // namespace rollcall::daemon
