#pragma once

#include <functional>

#include "watch/objects/objects.hpp"

// The file that holds the last known objects. Later releases must go on reading every version.
//
//     "RCST" | version (4 bytes, big-endian) | SHA-256 of the rest | protobuf: source, contact time, objects
//
// Version 2 adds Services' external addresses and endpoints' zones. Only version 2 is written. The fields that
// `isolate` needs are optional, and if a file lacks them, clients see only shared names until the first sync.
namespace rollcall::watch::saved {

using Visit = std::function<void(Change)>;

struct State {
  /// The API server's address, and the watches' filters.
  std::string source;
  /// When the objects were last known to be current.
  WallTime contact;
  std::vector<Change> objects = {};
};

/// `for_each_object` supplies the objects one by one, so that there is never a second copy of them all.
std::string encode_state(const std::string& source, WallTime contact,
                         const std::function<void(const Visit&)>& for_each_object);

/// These throw std::exception, saying what is wrong.
State decode_state(std::string_view file);
/// Decodes the part of the file that follows the checksum.
State decode_state_body(std::string_view body);

}  // namespace rollcall::watch::saved
