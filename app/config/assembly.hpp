#pragma once

#include "app/cluster/cluster.hpp"
#include "app/config/config.hpp"
#include "app/monitoring/registry.hpp"
#include "base/log.hpp"
#include "dns/handlers/autopath.hpp"
#include "dns/server/server.hpp"

namespace rollcall::config {

/// What lasts as long as the process.
struct Process {
  Process(const Environment& variables, Log destination, size_t worker_count, EventLoop& loop)
      : environment(variables),
        log(std::move(destination)),
        workers(worker_count),
        main_loop(loop),
        registry(worker_count) {
    upstream_loop.start("upstream");
  }

  const Environment& environment;
  Log log;
  size_t workers;
  EventLoop& main_loop;
  monitoring::Registry registry;
  EventLoop upstream_loop{EventLoop::Locking::off};
};

/// A Config brought to life. A reload makes a new one, which takes over what it can from the old.
class Generation {
 public:
  /// Throws if something that the Config names is unusable. That leaves `previous` as it was.
  Generation(Config config, Process& process, const Generation* previous);

  const Config& config() const { return config_; }
  const dns::Listeners& listeners() const { return listeners_; }
  bool is_ready() const;
  bool can_answer() const;
  /// How long to wait for can_answer() before serving all the same.
  Duration startup_timeout() const { return startup_timeout_; }
  /// To be called as it replaces the previous generation.
  void activate();
  void expose(monitoring::Exposition& out) const;

  // The rest is for steps.

  /// `start` is called on the main loop, and its handle kept until the next reload.
  void run_while_active(std::function<Handle()> start) { tasks_.push_back(std::move(start)); }
  void repeat_while_active(Duration interval, Scheduler::Task task);
  /// Gives a running cluster with these settings, the previous generation's if possible.
  cluster::Cluster& use_cluster(const cluster::Settings& settings, const cluster::Options& options,
                                Duration startup_timeout);

 private:
  struct UsedCluster {
    std::shared_ptr<cluster::Cluster> cluster;
    cluster::Options options;
  };

  Config config_;
  Process& process_;
  std::vector<UsedCluster> clusters_;
  /// The previous generation's clusters that are still to be had.
  std::vector<UsedCluster> inherited_;
  Duration startup_timeout_{};
  dns::Listeners listeners_;
  std::vector<std::function<Handle()>> tasks_;
  std::vector<Handle> running_;
};

/// As CoreDNS's metrics name a listener: `dns://:53`.
std::string server_label(const SocketAddress& address);

/// What a step works with: one zone of a server block, on one address.
struct Assembly {
  dns::Block& block;
  SocketAddress address;
  Generation& generation;
  Process& process;
  /// Left by `autopath @kubernetes`, for `kubernetes` to fill in.
  std::shared_ptr<dns::SearchPath> search_path = {};

  template <typename Part, typename... Args>
  void add(Args&&... args) {
    block.add(std::make_unique<Part>(std::forward<Args>(args)...));
  }
};

}  // namespace rollcall::config
