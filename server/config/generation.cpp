#include "server/config/generation.hpp"

#include <algorithm>

namespace rollcall::config {

Generation::Generation(Config config, Process& process, const Generation* previous,
                       const cluster::ClusterSet::StandIn& stand_in)
    : config_(std::move(config)),
      clusters_(config_.cluster_requests, previous != nullptr ? &previous->clusters_ : nullptr, process.environment,
                process.subscribers, process.log, stand_in) {
  std::map<SocketAddress, ChainBuilder::AddressBlocks> built;
  for (const BlockConfig& block : config_.blocks) {
    ChainBuilder builder(block, process, clusters_);
    for (const BuildStep& step : block.steps) step(builder);
    for (const Chain& chain : builder.chains())
      enabled_.push_back({{{"server", chain.server_label()}, {"view", chain.view}}, chain.zones, block.directives});
    for (ChainBuilder::Task& task : builder.finish(built)) tasks_.push_back(std::move(task));
    std::ranges::copy(builder.reporters(), std::back_inserter(reporters_));
    web_configs_.insert(builder.web_configs().begin(), builder.web_configs().end());
  }
  for (const auto& [address, source] : web_configs_) {
    const std::string& path = config_.web_config_files.at(address).path;
    if (previous != nullptr && previous->web_configs_.contains(address) &&
        previous->config_.web_config_files.at(address).path == path)
      monitoring::expect_no_less_protection(*previous->web_configs_.at(address)(), *source(), path);
  }
  for (auto& [address, listener] : built) {
    auto router = std::make_shared<dns::Router>(std::move(listener.blocks));
    router->tcp_timeouts = listener.tcp_timeouts;
    router->tls = listener.tls;
    router->unrouted_hook = listener.unrouted_hook;
    listeners_[address] = std::move(router);
  }
}

void Generation::activate() {
  clusters_.activate();
  for (const auto& start : tasks_) running_.push_back(start());
}

void Generation::report(watch::Json& status) const {
  for (const ChainBuilder::Reporter& reporter : reporters_) reporter(status);
}

void Generation::expose(monitoring::Exposition& out) const {
  clusters_.expose(out);
  for (const auto& [labels, zones, directives] : enabled_) {
    for (const dns::Name& zone : zones.names()) {
      for (const std::string_view name : directives) {
        out.gauge({"coredns_plugin_enabled", "The directives in use."},
                  labels + monitoring::Labels{{"zone", zone.to_text()}, {"name", std::string(name)}}, 1);
      }
    }
  }
}

}  // namespace rollcall::config
