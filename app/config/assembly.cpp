#include "app/config/assembly.hpp"

#include <algorithm>

namespace rollcall::config {

Generation::Generation(Config config, Process& process, const Generation* previous)
    : config_(std::move(config)), process_(process) {
  if (previous != nullptr) inherited_ = previous->clusters_;

  std::map<SocketAddress, dns::Router> routers;
  for (const BlockConfig& source : config_.blocks) {
    for (const ServedZone& served : source.served) {
      for (const SocketAddress& address : source.listeners(served)) {
        auto block = std::make_shared<dns::Block>(served.zone);
        block->options() = source.options;
        Assembly assembly{*block, address, *this, process};
        for (const Step& step : source.steps) step(assembly);
        routers[address].add(std::move(block));
      }
    }
  }
  for (auto& [address, router] : routers) listeners_[address] = std::make_shared<const dns::Router>(std::move(router));
  inherited_.clear();
}

bool Generation::is_ready() const {
  return std::all_of(clusters_.begin(), clusters_.end(),
                     [](const UsedCluster& used) { return used.cluster->is_ready(); });
}

bool Generation::can_answer() const {
  return std::all_of(clusters_.begin(), clusters_.end(),
                     [](const UsedCluster& used) { return used.cluster->can_answer(); });
}

void Generation::activate() {
  for (const UsedCluster& used : clusters_) used.cluster->set_options(used.options);
  for (const auto& start : tasks_) running_.push_back(start());
}

void Generation::expose(monitoring::Exposition& out) const {
  for (size_t i = 0; i < clusters_.size(); ++i)
    clusters_[i].cluster->expose(out,
                                 i == 0 ? monitoring::Labels() : monitoring::Labels{{"source", std::to_string(i)}});
  for (const BlockConfig& block : config_.blocks) {
    for (const ServedZone& served : block.served) {
      for (const SocketAddress& address : block.listeners(served)) {
        const monitoring::Labels labels{
            {"server", server_label(address)}, {"zone", served.zone.to_text()}, {"view", ""}};
        for (const std::string_view name : block.directives) {
          out.gauge({"coredns_plugin_enabled", "The directives in use."},
                    labels + monitoring::Labels{{"name", std::string(name)}}, 1);
        }
      }
    }
  }
}

void Generation::repeat_while_active(Duration interval, Scheduler::Task task) {
  run_while_active([this, interval, task = std::move(task)] { return process_.main_loop.every(interval, task); });
}

std::string server_label(const SocketAddress& address) {
  return "dns://" + (address.address == Address::any_v6() ? ":" + std::to_string(address.port) : address.to_string());
}

cluster::Cluster& Generation::use_cluster(const cluster::Settings& settings, const cluster::Options& options,
                                          Duration startup_timeout) {
  startup_timeout_ = std::max(startup_timeout_, startup_timeout);
  const auto same_watches = [&](const UsedCluster& used) { return used.cluster->settings() == settings; };
  const auto same = [&](const UsedCluster& used) { return same_watches(used) && used.options == options; };
  if (const auto shared = std::find_if(clusters_.begin(), clusters_.end(), same); shared != clusters_.end())
    return *shared->cluster;

  auto old = std::find_if(inherited_.begin(), inherited_.end(), same);
  if (old == inherited_.end()) old = std::find_if(inherited_.begin(), inherited_.end(), same_watches);
  if (old == inherited_.end()) {
    clusters_.push_back({std::make_shared<cluster::Cluster>(settings, options.records, startup_timeout,
                                                            process_.environment, process_.log),
                         options});
  } else {
    clusters_.push_back({old->cluster, options});
    inherited_.erase(old);
  }
  return *clusters_.back().cluster;
}

}  // namespace rollcall::config
