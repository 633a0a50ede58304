#pragma once

#include "server/config/chain_builder.hpp"

namespace rollcall::plugins::forward_plugin {

/// Makes the `forward` that was added last use a subscription to `servers`. Server blocks that forward to the same
/// servers share one.
void add_subscription(const std::vector<SocketAddress>& servers, const std::optional<Address>& source,
                      config::ChainBuilder& builder);

}  // namespace rollcall::plugins::forward_plugin
