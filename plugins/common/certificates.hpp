#pragma once

#include "plugins/common/setup.hpp"

namespace rollcall::plugins {

/// How often the files of a listener's TLS are looked at.
constexpr Duration certificate_check_interval = 1s;

/// Warns of the files that are missing, and has `-validate` try them.
void check_certificates(Line line, const config::TlsFiles& files, const BlockParser& parser);

/// Loads the files, and again whenever they change.
TlsServerSource follow_certificates(const config::TlsFiles& files, ChainBuilder& builder);

}  // namespace rollcall::plugins
