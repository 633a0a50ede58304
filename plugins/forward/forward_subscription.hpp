#pragma once

#include "server/config/chain_builder.hpp"

namespace rollcall::plugins::forward_plugin {

/// Puts a subscription to `servers` in front of the block's `forward` directives, for the questions of the one that was
/// added last. Blocks with the same servers share one.
void add_subscription(const std::vector<SocketAddress>& servers, const std::optional<Address>& source,
                      config::ChainBuilder& builder);

}  // namespace rollcall::plugins::forward_plugin
