#include <sys/socket.h>

#include "base/net/accepted_connection.hpp"
#include "support/catch.hpp"

using namespace rollcall;

namespace {

/// Sends what the test gives it, and closes once the client has read everything that had to be buffered.
class SendingConnection final : public AcceptedConnection {
 public:
  using AcceptedConnection::AcceptedConnection;
  bool authenticated = false;

 private:
  void on_read(size_t /*size*/, bool /*is_end_of_input*/) override {}
  void on_drained() override { close(); }
  bool is_authenticated() const override { return authenticated; }
};

struct TableRig {
  explicit TableRig(const ConnectionLimits& limits) : table(loop, limits) {}

  std::shared_ptr<SendingConnection> connect(std::string_view client) {
    std::array<int, 2> ends{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
    client_ends.emplace_back(ends[0]);
    auto connection =
        std::make_shared<SendingConnection>(table, FileDescriptor(ends[1]), Address::parse(client).value());
    table.add(connection);
    return connection;
  }

  EventLoop loop;
  ConnectionTable table;
  std::vector<FileDescriptor> client_ends;
};

}  // namespace

TEST_CASE("a client that opens many connections displaces only its own") {
  TableRig rig({.connections = 3});
  const auto modest = rig.connect("10.0.0.1");
  const auto oldest = rig.connect("10.0.0.2");
  const auto newer = rig.connect("10.0.0.2");
  rig.connect("10.0.0.2");
  CHECK(modest->is_open());
  CHECK_FALSE(oldest->is_open());
  CHECK(newer->is_open());
  CHECK(rig.table.size() == 3);
}

TEST_CASE("too much unsent output closes the heaviest client, and an authenticated one last") {
  TableRig rig({.unsent_bytes = 100});
  const auto trusted = rig.connect("10.0.0.1");
  const auto light = rig.connect("10.0.0.2");
  const auto heavy = rig.connect("10.0.0.3");
  const auto empty = rig.connect("10.0.0.4");
  trusted->authenticated = true;
  trusted->set_held_bytes(60);
  heavy->set_held_bytes(35);
  light->set_held_bytes(10);
  CHECK_FALSE(heavy->is_open());
  CHECK(light->is_open());
  CHECK(rig.table.buffered_bytes() == 70);

  trusted->set_held_bytes(101);
  CHECK_FALSE(light->is_open());
  CHECK_FALSE(trusted->is_open());
  CHECK(empty->is_open());
  CHECK(rig.table.buffered_bytes() == 0);
}

TEST_CASE("output that the kernel cannot take at once arrives whole and in order") {
  TableRig rig({});
  std::string sent;
  for (int i = 0; i < 500'000; ++i) sent += std::to_string(i);
  const auto connection = rig.connect("10.0.0.1");
  connection->send(std::string_view(sent).substr(0, sent.size() / 2));
  connection->send(std::string_view(sent).substr(sent.size() / 2));
  REQUIRE(connection->has_unsent());

  rig.loop.start("sender");
  std::string received;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = ::recv(rig.client_ends[0].get(), chunk.data(), chunk.size(), 0)) > 0;)
    received.append(chunk.data(), static_cast<size_t>(size));
  rig.loop.stop();
  CHECK((received == sent));
  CHECK(rig.table.buffered_bytes() == 0);
}
