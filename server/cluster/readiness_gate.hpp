#pragma once

#include "server/cluster/feed.hpp"

namespace rollcall::cluster {

/// Wraps the source for the StatefulSet controller, which sees a pod as ready only once the pod's name resolves. So no
/// pod is created before this process can resolve its predecessor, although DNS and the controller use separate
/// watches.
class ReadinessGate final : public watch::Source {
 public:
  ReadinessGate(watch::Source& source, const Feed& feed) : source_(source), feed_(feed) {}

  Handle watch(const watch::WatchSpec& spec, watch::Observer& observer) override;
  Handle send(const watch::ApiRequest& request, OnResult done) override {
    return source_.send(request, std::move(done));
  }

  /// Call this whenever the feed has published.
  void release();

 private:
  class PodWatch;

  watch::Source& source_;
  const Feed& feed_;
  std::weak_ptr<PodWatch> pod_watch_;
};

}  // namespace rollcall::cluster
