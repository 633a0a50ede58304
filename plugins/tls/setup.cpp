#include <algorithm>

#include "dns/server/tls_endpoint.hpp"
#include "plugins/common/certificates.hpp"

namespace rollcall::plugins::tls_plugin {
namespace {

config::TlsFiles read_files(Line directive, const BlockParser& parser) {
  if (directive.has_option("acme"))
    directive.fail(
        "Rollcall does not implement `acme`. Write `tls CERT KEY`: the files are read again when they are "
        "renewed");
  directive.expect_args(2, 3);
  if (std::ranges::count(directive.args, "") > 0) directive.fail("a path is empty");
  config::TlsFiles files{parser.in_root(directive.args[0]), parser.in_root(directive.args[1])};
  if (directive.args.size() == 3) files.authorities = parser.in_root(directive.args[2]);
  // A secondary transfers a zone only from a server that selects this ALPN protocol (RFC 9103 section 7.1).
  files.protocol = "dot";
  const auto read_client_auth = [&](Line line) {
    files.client_auth = static_cast<ClientAuth>(
        line.exactly(1).index_of(0, {"nocert", "request", "require", "verify_if_given", "require_and_verify"}));
  };
  const auto read_key_log = [&](Line line) {
    files.key_log = parser.in_root(line.exactly(1).text(0));
    parser.warn(line, "keylog: anyone who reads " + quote(files.key_log) + " can decrypt the traffic");
  };
  parser.read_options(directive, {{"client_auth", read_client_auth}, {"keylog", read_key_log}});
  return files;
}

void build(const config::TlsFiles& files, ChainBuilder& builder) {
  if (builder.process().is_offline) return;
  const auto endpoint = std::make_shared<const dns::TlsEndpoint>(
      dns::TlsEndpoint{follow_certificates(files, builder), builder.process().handshake_loop, files.client_policy()});
  for (Chain& chain : builder.chains()) {
    if (chain.is_tls) chain.tls = endpoint;
  }
}

config::BuildStep parse(Lines lines, BlockParser& parser) {
  Line last = lines.back();
  for (Line line : lines) {
    if (&line != &last) parser.warn(line, "tls: a later line replaces this one");
  }
  const config::TlsFiles files = read_files(last, parser);
  if (std::ranges::none_of(parser.block.served, &config::ServedZone::is_tls)) {
    parser.warn(last, "tls: has no effect, since no address of this server block begins with tls://");
    return {};
  }
  if (!files.authorities.empty() && !last.has_option("client_auth")) {
    parser.warn(last,
                "tls: the CA has no effect, and any client can connect; add `client_auth require_and_verify`, or "
                "remove the CA");
  } else if (!files.authorities.empty() &&
             (files.client_auth == ClientAuth::request || files.client_auth == ClientAuth::require)) {
    parser.warn(last,
                "tls: this client_auth accepts any certificate; only `require_and_verify` demands one from the CA");
  }
  check_certificates(last, files, parser);
  parser.block.tls = files;
  return std::bind_front(build, files);
}

}  // namespace

Plugin plugin() {
  return {"tls", /*repeatable=*/true, parse};
}

}  // namespace rollcall::plugins::tls_plugin
