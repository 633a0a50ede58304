#pragma once

#include "base/log.hpp"
#include "dns/server/server.hpp"
#include "tools/cluster/cluster.hpp"
#include "tools/config/config.hpp"

namespace rollcall::config {

/// What lasts as long as the process.
struct Process {
  const Environment& environment;
  Log log;
  size_t workers;
};

/// A Config brought to life. A reload makes a new one, which takes over what it can from the old.
class Generation {
 public:
  /// Throws if something that the Config names is unusable. That leaves `previous` as it was.
  Generation(Config config, Process& process, const Generation* previous);

  const Config& config() const { return config_; }
  const dns::Listeners& listeners() const { return listeners_; }
  bool is_ready() const;
  /// How long to wait for is_ready() before serving all the same.
  Duration startup_timeout() const { return startup_timeout_; }
  /// To be called as it replaces the previous generation.
  void activate();

  /// For steps. Gives a running cluster with these settings, the previous generation's if possible.
  cluster::Cluster& use_cluster(const cluster::Settings& settings, const zones::RecordOptions& options,
                                Duration startup_timeout);

 private:
  struct UsedCluster {
    std::shared_ptr<cluster::Cluster> cluster;
    zones::RecordOptions options;
  };

  Config config_;
  Process& process_;
  std::vector<UsedCluster> clusters_;
  /// The previous generation's clusters that are still to be had.
  std::vector<UsedCluster> inherited_;
  Duration startup_timeout_{};
  dns::Listeners listeners_;
};

/// What a step works with: one zone of a server block, on one address.
struct Assembly {
  dns::Block& block;
  SocketAddress address;
  Generation& generation;
  Process& process;

  template <typename Part, typename... Args>
  void add(Args&&... args) {
    block.add(std::make_unique<Part>(std::forward<Args>(args)...));
  }
};

}  // namespace rollcall::config
