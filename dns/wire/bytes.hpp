#pragma once

#include <cstdint>

// These functions read and write integers in network byte order.
namespace rollcall::dns {

inline uint16_t load16(const char* at) {
  return static_cast<uint16_t>(static_cast<uint8_t>(at[0]) << 8 | static_cast<uint8_t>(at[1]));
}

inline uint32_t load32(const char* at) {
  return uint32_t{load16(at)} << 16 | load16(at + 2);
}

inline void store16(char* at, uint16_t value) {
  at[0] = static_cast<char>(value >> 8);
  at[1] = static_cast<char>(value);
}

inline void store32(char* at, uint32_t value) {
  store16(at, static_cast<uint16_t>(value >> 16));
  store16(at + 2, static_cast<uint16_t>(value));
}

}  // namespace rollcall::dns
