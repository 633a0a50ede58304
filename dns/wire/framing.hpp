#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "dns/wire/bytes.hpp"

// Over TCP and TLS, each message is preceded by its size in two bytes (RFC 1035 section 4.2.2).
namespace rollcall::dns {

constexpr size_t frame_prefix_size = 2;

/// Returns the size of the first message in `stream`, or nothing if its length prefix has not arrived yet.
inline std::optional<size_t> announced_size(std::string_view stream) {
  if (stream.size() < frame_prefix_size) return std::nullopt;
  return load16(stream.data());
}

/// Takes the first message off `stream`, if it is complete.
inline std::optional<std::string_view> take_frame(std::string_view& stream) {
  const auto size = announced_size(stream);
  if (!size || stream.size() < frame_prefix_size + *size) return std::nullopt;
  const std::string_view message = stream.substr(frame_prefix_size, *size);
  stream.remove_prefix(frame_prefix_size + *size);
  return message;
}

inline void append_frame(std::string& stream, std::string_view message) {
  stream += static_cast<char>(message.size() >> 8);
  stream += static_cast<char>(message.size());
  stream += message;
}

inline std::string framed(std::string_view message) {
  std::string frame;
  append_frame(frame, message);
  return frame;
}

}  // namespace rollcall::dns
