#pragma once

#include "server/config/config.hpp"

namespace rollcall::config {

/// Checks that the server blocks and HTTP endpoints that share an address agree on its TLS settings, because a client
/// connects before it says what it wants. Adds errors and warnings to `config`, which was made from `corefile`.
void check_shared_listeners(const corefile::Corefile& corefile, Config& config);

}  // namespace rollcall::config
