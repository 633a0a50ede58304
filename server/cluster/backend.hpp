#pragma once

#include "base/loop/event_loop.hpp"
#include "controllers/leadership/takeover.hpp"
#include "server/cluster/settings.hpp"

namespace rollcall::embedded {
class EmbeddedCluster;
}

namespace rollcall::cluster {

/// A source of cluster objects, with details that the Source interface does not give.
struct Backend {
  std::unique_ptr<watch::Source> source;
  /// Null for an API server.
  embedded::EmbeddedCluster* embedded = nullptr;
  /// The API server's address, and this process's identity for leader election.
  std::string server = {};
  controllers::Takeover::Options identity = {};

  /// Throws InputError for bad manifests or credentials.
  static Backend open(const WatchSettings& settings, const Environment& environment, EventLoop& loop, const Log& log);
};

}  // namespace rollcall::cluster
