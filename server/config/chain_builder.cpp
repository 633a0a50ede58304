#include "server/config/chain_builder.hpp"

#include <algorithm>

namespace rollcall::config {
namespace {

const dns::Handler* handler_address(const std::unique_ptr<dns::Handler>& handler) {
  return handler.get();
}

}  // namespace

void Chain::insert_before(const dns::Handler& later, std::unique_ptr<dns::Handler> handler) {
  handlers.insert(std::ranges::find(handlers, &later, handler_address), std::move(handler));
}

void Chain::insert_after(const dns::Handler& earlier, std::unique_ptr<dns::Handler> handler) {
  handlers.insert(std::ranges::find(handlers, &earlier, handler_address) + 1, std::move(handler));
}

std::string Chain::server_label() const {
  return (is_tls ? "tls://" : "dns://") +
         (address.address == Address::any_v6() ? ":" + std::to_string(address.port) : address.to_string());
}

ChainBuilder::ChainBuilder(const BlockConfig& block, Process& process, cluster::ClusterSet& clusters)
    : block_(block), process_(process), clusters_(clusters) {
  std::map<std::pair<SocketAddress, bool>, std::vector<dns::Name>> zones;
  for (const ServedZone& served : block.served) {
    for (const SocketAddress& address : block.listeners(served)) zones[{address, served.is_tls}].push_back(served.zone);
  }
  for (auto& [listener, names] : zones)
    chains_.push_back({dns::ZoneList(std::move(names)), listener.first, block.view, listener.second});
}

void ChainBuilder::repeat_while_active(Duration interval, Scheduler::Task task) {
  run_while_active(
      [&loop = process_.main_loop, interval, task = std::move(task)] { return loop.every(interval, task); });
}

std::vector<ChainBuilder::Task> ChainBuilder::finish(std::map<SocketAddress, AddressBlocks>& listeners) {
  std::for_each(final_steps_.rbegin(), final_steps_.rend(), [](const auto& step) { step(); });
  for (Chain& chain : chains_) {
    AddressBlocks& listener = listeners[chain.address];
    listener.blocks.push_back(std::make_shared<dns::Block>(chain.zones, block_.options, std::move(chain.handlers),
                                                           std::move(chain.hooks), std::move(chain.filter),
                                                           chain.tsig));
    if (block_.tcp_timeouts) listener.tcp_timeouts = block_.tcp_timeouts;
    if (!listener.tls) listener.tls = chain.tls;
    if (!listener.unrouted_hook) listener.unrouted_hook = chain.unrouted_hook;
  }
  return std::move(tasks_);
}

}  // namespace rollcall::config
