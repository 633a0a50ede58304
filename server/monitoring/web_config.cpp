#include "server/monitoring/web_config.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "server/monitoring/passwords.hpp"
#include "watch/yaml/document.hpp"

namespace rollcall::monitoring {
namespace {

/// A value in the web configuration file, with its location for error messages. An absent value is null.
struct WebField {
  const std::string& file;
  const watch::LineIndex& lines;
  std::string path;
  watch::Json value;

  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError({file, lines.line_of(path)}, (path.empty() ? "" : printable(path) + ": ") + cause);
  }

  explicit operator bool() const { return !value.is_null(); }

  WebField operator[](const std::string& key) const {
    return {file, lines, path.empty() ? key : path + "." + key, value.contains(key) ? value.at(key) : watch::Json()};
  }

  std::vector<std::string> keys() const {
    if (*this && !value.is_object()) fail("must be a mapping");
    std::vector<std::string> result;
    for (const auto& item : value.items()) result.push_back(item.key());
    return result;
  }

  void allow_only(const std::vector<std::string>& known) const {
    for (const std::string& key : keys()) {
      if (std::ranges::count(known, key) == 0) (*this)[key].fail("is not one of " + join(known, ", "));
    }
  }

  std::string text() const {
    if (value.is_structured()) fail("must be a single value");
    return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
  }

  bool flag(bool fallback) const {
    if (*this && !value.is_boolean()) fail("must be true or false");
    return *this ? value.get<bool>() : fallback;
  }

  std::vector<WebField> items() const {
    if (*this && !value.is_array()) fail("must be a list");
    std::vector<WebField> result;
    for (const watch::Json& item : value) result.push_back({file, lines, path, item});
    return result;
  }

  template <typename Meaning>
  Meaning choice(const std::map<std::string, Meaning>& meanings) const {
    if (meanings.contains(text())) return meanings.at(text());
    std::vector<std::string> words;
    for (const auto& entry : meanings) words.push_back(entry.first);
    fail(quote(text()) + " is not one of " + join(words, ", "));
  }
};

/// Reads PEM data from the file that the field `NAME_file` names, or else from the field `NAME` itself.
std::optional<std::string> read_pem(const WebField& tls, const std::string& name, const ReadFile& read) {
  const WebField path = tls[name + "_file"];
  if (path.text().empty()) return tls[name].text().empty() ? std::nullopt : std::optional(tls[name].text());
  const std::string found = path_beside(tls.file, path.text());
  try {
    return read(found);
  } catch (const InputError& error) {
    path.fail(error.what());
  }
}

void read_client_rules(const WebField& tls, TlsServerSettings& settings) {
  if (const WebField type = tls["client_auth_type"]; !type.text().empty()) {
    settings.client_auth = type.choice<ClientAuth>({{"NoClientCert", ClientAuth::none},
                                                    {"RequestClientCert", ClientAuth::request},
                                                    {"RequireAnyClientCert", ClientAuth::require},
                                                    {"RequireClientCert", ClientAuth::require},
                                                    {"VerifyClientCertIfGiven", ClientAuth::verify_if_given},
                                                    {"RequireAndVerifyClientCert", ClientAuth::require_and_verify}});
  }
  if (const WebField names = tls["client_allowed_sans"]) {
    auto& allowed = settings.allowed_names.emplace();
    for (const WebField& name : names.items()) allowed.push_back(name.text());
  }
  if (settings.client_auth == ClientAuth::none && (settings.authorities || settings.allowed_names))
    tls.fail("client_ca and client_allowed_sans need a client_auth_type that asks for a certificate");
}

void read_algorithms(const WebField& tls, TlsServerSettings& settings) {
  const std::map<std::string, TlsVersion> versions{{"TLS12", TlsVersion::v1_2}, {"TLS13", TlsVersion::v1_3}};
  if (const WebField least = tls["min_version"]) settings.min_version = least.choice(versions);
  if (const WebField most = tls["max_version"]) settings.max_version = most.choice(versions);
  for (const WebField& suite : tls["cipher_suites"].items()) {
    if (!is_usable_cipher_suite(suite.text())) suite.fail(quote(suite.text()) + " is not a supported cipher suite");
    settings.cipher_suites.push_back(suite.text());
  }
  for (const WebField& curve : tls["curve_preferences"].items()) {
    settings.curves.push_back(curve.choice<std::string>(
        {{"CurveP256", "P-256"}, {"CurveP384", "P-384"}, {"CurveP521", "P-521"}, {"X25519", "X25519"}}));
  }
  settings.prefers_own_suites = tls["prefer_server_cipher_suites"].flag(true);
}

void read_web_tls(const WebField& tls, const ReadFile& read, WebConfig& config) {
  tls.allow_only({"cert", "cert_file", "key", "key_file", "client_ca", "client_ca_file", "client_auth_type",
                  "client_allowed_sans", "min_version", "max_version", "cipher_suites", "curve_preferences",
                  "prefer_server_cipher_suites"});
  if (tls.keys().empty()) return;
  TlsServerSettings settings;
  read_algorithms(tls, settings);
  settings.authorities = read_pem(tls, "client_ca", read);
  read_client_rules(tls, settings);
  config.client_auth = settings.client_auth;
  config.has_client_authorities = settings.authorities.has_value();
  config.has_allowed_names = settings.allowed_names.has_value();
  const auto certificate = read_pem(tls, "cert", read);
  const auto key = read_pem(tls, "key", read);
  if (!certificate || !key) tls.fail("needs cert_file or cert, and key_file or key");
  settings.certificate = *certificate;
  settings.key = *key;
  try {
    config.tls = std::make_shared<const TlsServerContext>(settings);
  } catch (const InputError& error) {
    tls.fail(error.what());
  }
}

std::map<std::string, std::string> read_web_headers(const WebField& http) {
  http.allow_only({"http2", "headers"});
  if (http["http2"].flag(false))
    http["http2"].fail("only HTTP/1.1 is served, which every scraper speaks. Delete the line");
  const WebField headers = http["headers"];
  headers.allow_only({"Content-Security-Policy", "Strict-Transport-Security", "X-Content-Type-Options",
                      "X-Frame-Options", "X-XSS-Protection"});
  std::map<std::string, std::string> result;
  for (const std::string& name : headers.keys()) {
    const WebField header = headers[name];
    const std::string& value = result[name] = trim(header.text());
    if (printable(value) != value || value.size() > 8192) header.fail("must be one line, of at most 8192 bytes");
    if (name == "X-Content-Type-Options" && value != "nosniff") header.fail("must be nosniff");
    if (name == "X-Frame-Options" && value != "deny" && value != "sameorigin")
      header.fail("must be deny or sameorigin");
  }
  return result;
}

void read_rate_limit(const WebField& limit, WebConfig& config) {
  limit.allow_only({"interval", "burst"});
  if (limit.keys().empty()) return;
  const auto interval = parse_duration(limit["interval"].text());
  if (!interval) limit["interval"].fail("must be a duration such as 1s");
  config.request_interval = *interval;
  config.request_burst = parse_integer<uint32_t>(limit["burst"].text()).value_or(0);
  if (*interval > 0s && config.request_burst == 0) limit["burst"].fail("must be a number from 1 up");
}

}  // namespace

WebConfig load_web_config(const std::string& path, const ReadFile& read) {
  const auto documents = watch::parse_documents(read(path), path);
  const auto refuse_open_port = [&] {
    throw InputError({path}, "protects nothing; to turn TLS or passwords off, name no file in the Corefile");
  };
  if (documents.empty()) refuse_open_port();
  if (documents.size() > 1) throw InputError({path}, "has more than one document");
  const watch::LineIndex& lines = *documents[0].lines;
  if (!lines.repeated_paths.empty()) WebField{path, lines, lines.repeated_paths[0], {}}.fail("is given twice");
  const WebField root{path, lines, "", documents[0].root.unpack()};
  root.allow_only({"tls_server_config", "http_server_config", "basic_auth_users", "rate_limit"});

  WebConfig config;
  config.headers = read_web_headers(root["http_server_config"]);
  read_rate_limit(root["rate_limit"], config);
  const WebField users = root["basic_auth_users"];
  for (const std::string& name : users.keys()) {
    if (!is_bcrypt_hash(config.users[name] = users[name].text())) users[name].fail("is not a bcrypt hash");
  }
  read_web_tls(root["tls_server_config"], read, config);
  // An empty file or section is more likely a template that was not filled in than a wish for an open port.
  const bool is_only_for_http = !root.value.contains("tls_server_config") && !root.value.contains("basic_auth_users") &&
                                (!config.headers.empty() || config.request_interval > 0s);
  if (!config.tls && config.users.empty() && !is_only_for_http) refuse_open_port();
  return config;
}

void expect_no_less_protection(const WebConfig& last, const WebConfig& next, const std::string& path) {
  if ((last.tls && !next.tls) || (!last.users.empty() && next.users.empty()))
    throw InputError({path}, "is not used; to turn TLS or passwords off, name another file in the Corefile, or none");
  if (next.client_auth < last.client_auth || (last.has_client_authorities && !next.has_client_authorities) ||
      (last.has_allowed_names && !next.has_allowed_names))
    throw InputError({path},
                     "is not used; to relax the checks on client certificates, name another file in the Corefile");
}

}  // namespace rollcall::monitoring
