#include "server/node/netlink.hpp"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace rollcall::node::netlink {
namespace {

constexpr size_t aligned(size_t size) {
  return (size + 3) & ~size_t{3};
}

template <typename Plain>
Plain read_front(std::string_view bytes) {
  Plain value{};
  std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

/// The reply to a dump request has several messages in each datagram.
void read_replies(std::string_view datagram, Socket::Result& result) {
  while (true) {
    const auto header = read_front<nlmsghdr>(datagram);
    if (header.nlmsg_len < sizeof header || header.nlmsg_len > datagram.size()) return;
    const std::string_view payload = datagram.substr(sizeof header, header.nlmsg_len - sizeof header);
    if (header.nlmsg_type == NLMSG_ERROR && result.error == 0) result.error = -read_front<int>(payload);
    if (header.nlmsg_type >= NLMSG_MIN_TYPE) result.payloads.emplace_back(payload);
    datagram.remove_prefix(std::min(aligned(header.nlmsg_len), datagram.size()));
  }
}

}  // namespace

std::string attribute(uint16_t type, std::string_view payload) {
  std::string bytes = bytes_of(nlattr{static_cast<uint16_t>(sizeof(nlattr) + payload.size()), type}).append(payload);
  bytes.resize(aligned(bytes.size()));
  return bytes;
}

std::string text_attribute(uint16_t type, const std::string& text) {
  return attribute(type, text + '\0');
}

std::string number_attribute(uint16_t type, uint32_t number) {
  return attribute(type, bytes_of(htonl(number)));
}

std::string nested(uint16_t type, std::string_view attributes) {
  return attribute(type | NLA_F_NESTED, attributes);
}

std::string_view find_attribute(std::string_view attributes, uint16_t type) {
  while (true) {
    const auto header = read_front<nlattr>(attributes);
    if (header.nla_len < sizeof header || header.nla_len > attributes.size()) return {};
    if ((header.nla_type & ~NLA_F_NESTED) == type)
      return attributes.substr(sizeof header, header.nla_len - sizeof header);
    attributes.remove_prefix(std::min(aligned(header.nla_len), attributes.size()));
  }
}

Socket::Socket(int protocol) : socket_(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol)) {
  if (!socket_) throw_errno("cannot open a netlink socket");
}

Socket::Result Socket::send(const std::vector<Message>& messages) const {
  std::string datagram;
  for (const Message& message : messages) {
    const auto size = static_cast<uint32_t>(sizeof(nlmsghdr) + message.payload.size());
    datagram += bytes_of(nlmsghdr{size, message.type, static_cast<uint16_t>(message.flags | NLM_F_REQUEST), 0, 0});
    datagram += message.payload;
  }
  if (::send(socket_.get(), datagram.data(), datagram.size(), 0) < 0) return {errno};

  Result result;
  std::string room(32 << 10, '\0');
  for (ssize_t size = 0; (size = ::recv(socket_.get(), room.data(), room.size(), 0)) >= ssize_t{sizeof(nlmsghdr)};) {
    read_replies({room.data(), static_cast<size_t>(size)}, result);
  }
  // So many errors came that they overflowed the socket.
  if (errno != EAGAIN && result.error == 0) result.error = errno;
  return result;
}

}  // namespace rollcall::node::netlink
