#include "plugins/common/certificates.hpp"

#include "plugins/common/follow_file.hpp"

namespace rollcall::plugins {
namespace {

std::vector<std::string> pem_paths(const config::TlsFiles& files) {
  std::vector<std::string> paths{files.certificate, files.key};
  if (!files.authorities.empty()) paths.push_back(files.authorities);
  return paths;
}

TlsServerContext load_certificates(const config::TlsFiles& files, dns::FileDependencies& used) {
  TlsServerSettings settings;
  settings.certificate = used.read(files.certificate);
  settings.key = used.read(files.key);
  if (!files.authorities.empty()) settings.authorities = used.read(files.authorities);
  settings.client_auth = files.client_auth;
  settings.key_log = files.key_log;
  settings.protocol = files.protocol;
  try {
    return TlsServerContext(settings);
  } catch (const InputError& error) {
    throw InputError(printable(join(pem_paths(files), ", ")) + ": " + error.what());
  }
}

}  // namespace

void check_certificates(Line line, const config::TlsFiles& files, const BlockParser& parser) {
  for (const std::string& path : pem_paths(files)) parser.needed_file(line, path);
  config::TlsFiles read_only = files;
  read_only.key_log.clear();
  parser.check_files(line, pem_paths(files), [read_only] {
    dns::FileDependencies used;
    load_certificates(read_only, used);
  });
}

TlsServerSource follow_certificates(const config::TlsFiles& files, ChainBuilder& builder) {
  const auto followed = follow_file<TlsServerContext>(builder, certificate_check_interval,
                                                      std::bind_front(load_certificates, files), ShapesAnswers::no);
  return [followed] { return followed->latest(); };
}

}  // namespace rollcall::plugins
