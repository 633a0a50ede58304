#pragma once

#include "plugins/common/setup.hpp"

namespace rollcall::plugins {

/// How often a listener's certificate files are checked for changes.
constexpr Duration certificate_check_interval = 1s;

/// Warns about missing certificate files, and has `-validate` load those that exist.
void check_certificates(Line line, const config::TlsFiles& files, const BlockParser& parser);

/// Loads the certificate files, and reloads them whenever they change.
TlsServerSource follow_certificates(const config::TlsFiles& files, ChainBuilder& builder);

}  // namespace rollcall::plugins
