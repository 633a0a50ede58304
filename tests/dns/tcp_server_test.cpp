#include "dns/server/tcp_server.hpp"

#include <poll.h>

#include "base/net/sockets.hpp"
#include "support/catch.hpp"
#include "support/dns_client.hpp"

using namespace rollcall;
using namespace rollcall::test;

namespace {

struct TcpRig {
  explicit TcpRig(ConnectionLimits limits) : server(loop, responder, limits) {
    FileDescriptor socket = bind_socket(SOCK_STREAM, {ip("127.0.0.1"), 0}, PortSharing::exclusive);
    address = to_native(local_address(socket.get()));
    listener = server.listen(std::move(socket), std::make_shared<dns::Route>(dns::Route{chain()}));
    loop.start("tcp");
  }
  ~TcpRig() { loop.stop(); }

  FileDescriptor connect() const {
    FileDescriptor client(::socket(AF_INET, SOCK_STREAM, 0));
    REQUIRE(::connect(client.get(), &address.any, address.size()) == 0);
    return client;
  }

  EventLoop loop;
  RecordedLog logged;
  dns::Responder responder{{0, loop, Random(1)}, logged.log};
  dns::TcpServer server;
  NativeAddress address{};
  Handle listener;
};

bool is_answered(const FileDescriptor& client) {
  const std::string query = query_for("a A");
  const std::string framed = std::string{'\0', static_cast<char>(query.size())} + query;
  std::array<char, 512> reply{};
  ::send(client.get(), framed.data(), framed.size(), MSG_NOSIGNAL);
  return ::recv(client.get(), reply.data(), reply.size(), 0) > 0;
}

}  // namespace

TEST_CASE("at the limit, the idlest connection makes way") {
  const TcpRig rig({.connections = 2});
  const FileDescriptor first = rig.connect();
  const FileDescriptor second = rig.connect();
  CHECK(is_answered(second));
  CHECK(is_answered(first));
  const FileDescriptor third = rig.connect();
  CHECK(is_answered(third));
  CHECK(is_answered(first));
  CHECK_FALSE(is_answered(second));
}

TEST_CASE("trickled bytes do not keep a connection open") {
  const TcpRig rig({.idle_timeout = 100ms});
  const FileDescriptor client = rig.connect();
  pollfd closed{client.get(), POLLIN, 0};
  int sent = 0;
  // Announces a query of 3,855 bytes, and never finishes it.
  for (; sent < 1000 && ::poll(&closed, 1, 10) == 0; ++sent) ::send(client.get(), "\x0f", 1, MSG_NOSIGNAL);
  CHECK(sent < 1000);
}
