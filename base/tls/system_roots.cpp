#include "base/tls/system_roots.hpp"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"

namespace rollcall {
namespace {

bool is_plain_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

std::vector<std::filesystem::path> root_certificate_files(const Environment& environment) {
  std::vector<std::filesystem::path> files;
  const std::string bundle = environment.get("SSL_CERT_FILE");
  const std::vector<std::filesystem::path> usual_bundles{"/etc/ssl/certs/ca-certificates.crt",
                                                         "/etc/pki/tls/certs/ca-bundle.crt",
                                                         "/etc/ssl/ca-bundle.pem",
                                                         "/etc/pki/tls/cacert.pem",
                                                         "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                                         "/etc/ssl/cert.pem"};
  if (!bundle.empty()) {
    files.emplace_back(bundle);
  } else if (const auto found = std::ranges::find_if(usual_bundles, is_plain_file); found != usual_bundles.end()) {
    files.push_back(*found);
  }

  std::string folders = environment.get("SSL_CERT_DIR");
  if (folders.empty()) folders = "/etc/ssl/certs:/etc/pki/tls/certs";
  for (const std::string_view folder : split(folders, ":")) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
      files.push_back(entry->path());
  }
  return files;
}

/// Each is found apart from the others, so that a damaged one hides none that follow it.
void collect_pem_certificates(std::string_view text, std::set<std::string>& certificates) {
  constexpr std::string_view opening = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view closing = "-----END CERTIFICATE-----";
  for (size_t end = text.find(closing); end != std::string_view::npos; end = text.find(closing)) {
    end += closing.size();
    if (const size_t start = text.rfind(opening, end - closing.size()); start != std::string_view::npos)
      certificates.emplace(text.substr(start, end - start));
    text.remove_prefix(end);
  }
}

}  // namespace

void trust_system_roots(ssl_ctx_st* context, const Environment& environment) {
  // A system holds each root under about three names, and parsing one costs far more than reading it.
  std::set<std::string> certificates;
  for (const std::filesystem::path& path : root_certificate_files(environment)) {
    try {
      if (is_plain_file(path)) collect_pem_certificates(read_file(path, 16 << 20), certificates);
    } catch (const InputError&) {
      continue;  // The folder may also hold files that only root can read.
    }
  }
  for (const std::string& pem : certificates) {
    const std::unique_ptr<BIO, int (*)(BIO*)> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                    BIO_free);
    const std::unique_ptr<X509, void (*)(X509*)> certificate(
        PEM_read_bio_X509(
            input.get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr),
        X509_free);
    if (certificate) X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate.get());
  }
  ERR_clear_error();
}

}  // namespace rollcall
