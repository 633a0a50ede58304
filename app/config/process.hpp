#pragma once

#include "app/monitoring/registry.hpp"
#include "base/environment.hpp"
#include "base/event_loop.hpp"
#include "base/log.hpp"

namespace rollcall::config {

/// What lasts as long as the process, and is lent to every Generation.
struct Process {
  Process(const Environment& variables, Log destination, size_t worker_count, EventLoop& loop)
      : environment(variables), log(std::move(destination)), workers(worker_count), main_loop(loop) {
    upstream_loop.start("upstream");
  }

  /// Stops the server, which then exits with `cause` as its error. Any thread may call this.
  void fail(std::string cause) {
    main_loop.post([this, cause = std::move(cause)] {
      failure = cause;
      main_loop.stop();
    });
  }

  const Environment& environment;
  Log log;
  size_t workers;
  EventLoop& main_loop;
  monitoring::Registry metrics;
  std::optional<std::string> failure;
  /// The handlers are built only for diagnosis, and nobody may be contacted.
  bool is_offline = false;
  EventLoop upstream_loop{EventLoop::Locking::off};
};

}  // namespace rollcall::config
