#pragma once

#include "base/os/environment.hpp"

struct ssl_ctx_st;

namespace rollcall {

/// Trusts the root certificates that Go would, and so CoreDNS: those of the system's bundle, and of every file in its
/// certificate folders, whatever the file's name. `SSL_CERT_FILE` replaces the bundle, and `SSL_CERT_DIR` the folders.
/// What cannot be read is passed over.
void trust_system_roots(ssl_ctx_st* context, const Environment& environment);

}  // namespace rollcall
