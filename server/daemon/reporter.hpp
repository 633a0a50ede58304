#pragma once

#include "base/log/log_queue.hpp"
#include "server/control/socket.hpp"
#include "server/daemon/isolation_report.hpp"
#include "server/daemon/reloader.hpp"
#include "server/daemon/watchdog.hpp"

namespace rollcall::daemon {

/// Describes the running server: the metrics page, and the control socket behind `rollcall status` and `top`.
class Reporter {
 public:
  struct Sources {
    config::Process& process;
    const Reloader& reloader;
    const Watchdog& watchdog;
    dns::Server& server;
    const LogQueue& log_queue;
    /// Null unless this is a node cache.
    const NodeRole* node;
    std::function<bool()> is_ready;
  };

  explicit Reporter(Sources sources) : from_(std::move(sources)) {}

  /// Opens the control socket, or replaces it if the configuration now calls for another kind.
  void update_control_socket();
  /// To be called when a configuration starts to serve.
  void note_activation();
  std::string metrics() const;

 private:
  control::Json status() const;
  control::Json describe_pod_queries() const;
  bool has_recent_pod_query() const;

  Sources from_;
  Instant started_ = from_.process.main_loop.now();
  WallTime started_at_ = from_.process.main_loop.wall_time();
  /// Empty until a configuration serves.
  std::string running_digest_;
  IsolationReport isolation_{from_.process.subscriptions, from_.process.log};
  Handle control_socket_;
  control::ServerKind control_socket_kind_ = control::ServerKind::any;
};

}  // namespace rollcall::daemon
