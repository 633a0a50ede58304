#pragma once

#include "base/net/acceptor.hpp"
#include "base/net/sockets.hpp"
#include "server/config/config.hpp"
#include "server/config/process.hpp"
#include "server/monitoring/http.hpp"
#include "server/monitoring/web_guard.hpp"

namespace rollcall::daemon {

/// The HTTP listeners behind `health`, `ready` and `prometheus`.
class HttpListeners {
 public:
  using Sockets = std::map<SocketAddress, FileDescriptor>;

  HttpListeners(config::Process& process, std::function<monitoring::Page(std::string_view path)> page_at)
      : process_(process), page_at_(std::move(page_at)) {}

  /// Binds the addresses that are new, or throws. This is separate from serve(), so that a failed reload changes
  /// nothing.
  Sockets bind(const config::HttpPaths& paths) const;
  void serve(config::HttpPaths paths, monitoring::WebConfigs web_configs, Sockets sockets);
  void step_aside() {
    for (const auto& [address, listener] : listeners_) listener->step_aside();
  }

 private:
  monitoring::ConnectionHandler receive(const SocketAddress& here, const Address& peer, monitoring::WebGuard& guard);
  monitoring::Page page_at(const SocketAddress& here, std::string_view path) const;

  config::Process& process_;
  std::function<monitoring::Page(std::string_view)> page_at_;
  config::HttpPaths paths_;
  monitoring::WebConfigs web_configs_;
  FairQueue handshakes_{process_.main_loop};
  std::map<SocketAddress, std::shared_ptr<Listener>> listeners_;
};

}  // namespace rollcall::daemon
