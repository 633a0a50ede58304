#pragma once

#include "server/cluster/feed.hpp"

namespace rollcall::cluster {

/// The source as the StatefulSet controller sees it: a pod turns ready there only once its name answers. So no pod is
/// created before this process can resolve the one before it, although the two have separate watches.
class ReadinessGate final : public watch::Source {
 public:
  ReadinessGate(watch::Source& source, const Feed& feed) : source_(source), feed_(feed) {}

  Handle watch(const watch::WatchSpec& spec, watch::Observer& observer) override;
  Handle send(const watch::ApiRequest& request, OnResult done) override {
    return source_.send(request, std::move(done));
  }

  /// To be called whenever the feed has published.
  void release();

 private:
  class PodWatch;

  watch::Source& source_;
  const Feed& feed_;
  std::weak_ptr<PodWatch> pod_watch_;
};

}  // namespace rollcall::cluster
