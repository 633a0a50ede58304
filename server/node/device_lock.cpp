#include "server/node/device_lock.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

namespace rollcall::node {

FileDescriptor lock_device(const std::string& device, Duration patience) {
  constexpr Duration pause = 10ms;
  sockaddr_un address{AF_UNIX, {}};
  const size_t name_size = ("rollcall-device/" + device).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name_size);
  FileDescriptor lock(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (; ::bind(lock.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0; patience -= pause) {
    if (patience <= 0s) return {};
    std::this_thread::sleep_for(pause);
  }
  return lock;
}

}  // namespace rollcall::node
