#include "app/config/chain_builder.hpp"

#include <algorithm>

namespace rollcall::config {

void Chain::insert_before(const dns::Handler& later, std::unique_ptr<dns::Handler> handler) {
  const auto place =
      std::find_if(handlers.begin(), handlers.end(), [&](const auto& each) { return each.get() == &later; });
  handlers.insert(place, std::move(handler));
}

std::string Chain::server_label() const {
  return "dns://" + (address.address == Address::any_v6() ? ":" + std::to_string(address.port) : address.to_string());
}

ChainBuilder::ChainBuilder(const BlockConfig& block, Process& process, cluster::ClusterSet& clusters)
    : block_(block), process_(process), clusters_(clusters) {
  for (const ServedZone& served : block.served) {
    for (const SocketAddress& address : block.listeners(served)) chains_.push_back({served.zone, address, block.view});
  }
}

void ChainBuilder::repeat_while_active(Duration interval, Scheduler::Task task) {
  run_while_active(
      [&loop = process_.main_loop, interval, task = std::move(task)] { return loop.every(interval, task); });
}

std::vector<ChainBuilder::Task> ChainBuilder::finish(std::map<SocketAddress, dns::Router>& routers) {
  for (const auto& step : final_steps_) step();
  for (Chain& chain : chains_) {
    routers[chain.address].add(std::make_shared<dns::Block>(chain.zone, block_.options, std::move(chain.handlers),
                                                            std::move(chain.hooks), std::move(chain.filter)));
    if (block_.tcp_timeouts) routers[chain.address].tcp_timeouts = block_.tcp_timeouts;
  }
  return std::move(tasks_);
}

}  // namespace rollcall::config
