#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/os/file_descriptor.hpp"

// The small part of netlink(7) that a node cache needs. Debian has no static library of libmnl, so neither it nor
// libnftnl can be linked into a static binary.
namespace rollcall::node::netlink {

template <typename Plain>
std::string bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string attribute(uint16_t type, std::string_view payload);
std::string text_attribute(uint16_t type, const std::string& text);
/// In network byte order, as netfilter has its numbers.
std::string number_attribute(uint16_t type, uint32_t number);
std::string nested(uint16_t type, std::string_view attributes);
/// The payload of the first attribute of this type, or nothing.
std::string_view find_attribute(std::string_view attributes, uint16_t type);

struct Message {
  uint16_t type;
  /// NLM_F_REQUEST is always added to these.
  uint16_t flags;
  std::string payload;
};

class Socket {
 public:
  explicit Socket(int protocol);

  struct Result {
    /// The first errno among the replies, or 0.
    int error = 0;
    /// The payloads of the replies that are not acknowledgements.
    std::vector<std::string> payloads = {};
  };
  /// Sends the messages as one datagram. The kernel deals with them before the call returns.
  Result send(const std::vector<Message>& messages) const;

 private:
  FileDescriptor socket_;
};

}  // namespace rollcall::node::netlink
