#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "dns/wire/name.hpp"

// These functions never quote their input in an error, because a misplaced word may be a secret.
namespace rollcall::dns {

/// A TSIG key as written in a Corefile or a key file.
struct KeyStatement {
  Place place;
  Name name = {};
  std::string secret = {};
  /// Empty if the statement names no algorithm.
  std::string algorithm = {};
};

/// Reads `key NAME { algorithm ...; secret "..."; };` statements, as BIND's tsig-keygen writes them. Throws InputError.
std::vector<KeyStatement> parse_key_file(std::string_view text, const std::string& path);

/// `secret` is in Base64. Throws InputError.
KeyStatement parse_key(const Place& place, std::string_view name, std::string_view secret);

}  // namespace rollcall::dns
