#include "app/config/generation.hpp"

#include <algorithm>

namespace rollcall::config {

Generation::Generation(Config config, Process& process, const Generation* previous,
                       cluster::ClusterSet::StandIn stand_in)
    : config_(std::move(config)), clusters_(process.environment, process.log, std::move(stand_in)) {
  if (previous != nullptr) clusters_.inherit_from(previous->clusters_);
  std::map<SocketAddress, dns::Router> routers;
  for (const BlockConfig& block : config_.blocks) {
    ChainBuilder builder(block, process, clusters_);
    for (const BuildStep& step : block.steps) step(builder);
    for (const Chain& chain : builder.chains()) {
      for (const std::string_view name : block.directives) {
        enabled_directives_.push_back({{"server", chain.server_label()},
                                       {"zone", chain.zone.to_text()},
                                       {"view", chain.view},
                                       {"name", std::string(name)}});
      }
    }
    for (ChainBuilder::Task& task : builder.finish(routers)) tasks_.push_back(std::move(task));
    std::ranges::copy(builder.reporters(), std::back_inserter(reporters_));
  }
  for (auto& [address, router] : routers) listeners_[address] = std::make_shared<const dns::Router>(std::move(router));
  clusters_.drop_unused();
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
  for (const monitoring::Labels& labels : enabled_directives_)
    out.gauge({"coredns_plugin_enabled", "The directives in use."}, labels, 1);
}

}  // namespace rollcall::config
