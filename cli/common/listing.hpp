#pragma once

#include "base/loop/event_loop.hpp"
#include "watch/kube/access.hpp"
#include "watch/source.hpp"

namespace rollcall::diagnosis {

/// A blocking API client for commands. It lists a cluster's objects once, or sends one request.
class Listing {
 public:
  explicit Listing(const watch::kube::Access& access);

  /// Returns false if RBAC forbids it, and throws on any other failure.
  bool list(const watch::WatchSpec& spec, const std::function<void(watch::Change)>& on_object);
  watch::ApiResult send(const watch::ApiRequest& request);

 private:
  EventLoop loop_;
  std::string server_;
  std::string last_log_line_;
  std::unique_ptr<watch::Source> source_;
};

}  // namespace rollcall::diagnosis
