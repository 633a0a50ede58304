#include "server/control/configuration_digest.hpp"

#include <array>

#include <fmt/format.h>
#include <openssl/sha.h>

namespace rollcall::control {

std::string configuration_digest(std::string fingerprint, const Environment& environment) {
  for (const auto& [name, value] : environment.variables()) {
    // The kubelet sets these variables for each Service named rollcall or rollcall-* that existed before the pod, so
    // they can differ between replicas.
    const bool is_service_variable =
        name.find("_SERVICE_") != std::string::npos || name.find("_PORT") != std::string::npos;
    if (name.starts_with("ROLLCALL_") && !is_service_variable) fingerprint.append(name + "=" + value).append(1, '\0');
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(fingerprint.data()), fingerprint.size(), digest.data());
  return fmt::format("{:02x}{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2], digest[3]);
}

std::string corefile_sha512(const std::string& fingerprint) {
  std::array<unsigned char, SHA512_DIGEST_LENGTH> digest{};
  ::SHA512(reinterpret_cast<const unsigned char*>(fingerprint.data()), fingerprint.size(), digest.data());
  std::string text;
  for (const unsigned char byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

}  // namespace rollcall::control
