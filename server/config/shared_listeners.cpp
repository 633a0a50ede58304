#include "server/config/shared_listeners.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/os/files.hpp"

namespace rollcall::config {
namespace {

/// An unusable file counts as equal here, because it gets its own error when it is loaded.
bool hold_same_certificates(const std::string& a, const std::string& b, bool in_any_order) try {
  if (a == b || a.empty() || b.empty()) return a == b;
  const auto first = certificates_in(read_byte_lines(a));
  const auto second = certificates_in(read_byte_lines(b));
  return in_any_order ? std::set(first.begin(), first.end()) == std::set(second.begin(), second.end())
                      : first == second;
} catch (const InputError&) {
  return true;
}

std::string tls_difference(const TlsFiles& a, const TlsFiles& b) {
  if (a.client_auth != b.client_auth) return "client_auth differs";
  if (!hold_same_certificates(a.authorities, b.authorities, true)) return "the certificate authorities differ";
  return hold_same_certificates(a.certificate, b.certificate, false) ? "" : "the certificates differ";
}

void note_once(std::vector<std::string>& notes, const Place& place, const std::string& text) {
  const std::string note = place.to_string() + ": " + text;
  if (std::ranges::count(notes, note) == 0) notes.push_back(note);
}

void check_dns_listeners(const corefile::Corefile& corefile, Config& config) {
  struct User {
    const BlockConfig& block;
    const Place& place;
    bool is_tls;
  };
  std::map<SocketAddress, User> first_users;
  const auto check = [&](const SocketAddress& address, const User& user) {
    const User& first = first_users.emplace(address, user).first->second;
    const std::string other = "the block at " + first.place.to_string();
    if (first.is_tls != user.is_tls)
      return note_once(config.errors, user.place,
                       fmt::format("port {} cannot serve both dns:// and tls://; see {}", address.port, other));
    if (!user.is_tls) return;
    if (!user.block.directives.contains("tls"))
      return note_once(config.errors, user.place, "a tls:// block needs `tls CERT KEY`. For plain text, write dns://");
    const auto& tls = user.block.tls;
    // An invalid `tls` line has been reported already.
    if (!tls || !first.block.tls) return;
    if (const std::string difference = tls_difference(*first.block.tls, *tls); !difference.empty()) {
      note_once(config.errors, user.place,
                fmt::format("conflicting TLS configuration for port {}, shared with {}: {}", address.port, other,
                            difference));
    } else if (!tls->key_log.empty() && tls->key_log != first.block.tls->key_log) {
      note_once(config.warnings, user.place,
                fmt::format("keylog has no effect on port {}: {} decides", address.port, other));
    }
  };
  for (size_t i = 0; i < config.blocks.size(); ++i) {
    const BlockConfig& block = config.blocks[i];
    for (const ServedZone& served : block.served) {
      for (const SocketAddress& address : block.listeners(served))
        check(address, {block, corefile.blocks[i].place, served.is_tls});
    }
  }
}

}  // namespace

void check_shared_listeners(const corefile::Corefile& corefile, Config& config) {
  check_dns_listeners(corefile, config);
  // The kubelet's probes have no certificate or password, so they would fail and the pod would be restarted.
  for (const auto& [address, web] : config.web_config_files) {
    if (config.http.at(address).size() > 1)
      note_once(config.errors, web.place, "tls: `health` and `ready` cannot share " + address.to_string() + " with it");
  }
}

}  // namespace rollcall::config
