#include "app/daemon/endpoints.hpp"

namespace rollcall::daemon {

Endpoints::Sockets Endpoints::bind(const config::HttpPaths& paths) const {
  Sockets sockets;
  for (const auto& [address, served] : paths) {
    // Shared, as in CoreDNS: a pod on the host's network may overlap with its successor.
    if (!listeners_.contains(address)) sockets.emplace(address, bind_socket(SOCK_STREAM, address, PortSharing::shared));
  }
  return sockets;
}

void Endpoints::serve(config::HttpPaths paths, Sockets sockets) {
  paths_ = std::move(paths);
  std::erase_if(listeners_, [&](const auto& entry) { return !paths_.contains(entry.first); });
  for (auto& entry : sockets) {
    const auto page_here = [this, here = entry.first](std::string_view path) {
      return paths_.at(here).contains(path) ? page_at_(path) : monitor::Page{404, "404 page not found\n"};
    };
    listeners_[entry.first] =
        monitor::serve_requests(loop_, std::move(entry.second), monitor::respond_with_http(page_here));
  }
}

}  // namespace rollcall::daemon
