#pragma once

#include <list>
#include <map>

#include "dns/forward/link.hpp"

struct ares_channeldata;

namespace rollcall::dns {

/// One c-ares channel to one server, driven by an event loop. Its UDP socket, and so its source port, lasts until it
/// has no query left. It behaves the same on c-ares 1.18 and 1.34; the source says what that takes.
class AresChannel : public std::enable_shared_from_this<AresChannel> {
 public:
  AresChannel(EventLoop& loop, const SocketAddress& server, Transport transport);
  AresChannel(const AresChannel&) = delete;
  AresChannel& operator=(const AresChannel&) = delete;
  ~AresChannel();

  /// The handle keeps the channel alive.
  [[nodiscard]] Handle ask(const std::string& query, Link::Done done);

  /// Queries since it last had none.
  size_t queries_on_this_port() const { return queries_on_this_port_; }
  /// It holds abandoned queries, or may have turned EDNS off, and should get no more.
  bool is_spoiled() const { return spoiled_; }

 private:
  struct Request;
  struct Socket;

  void on_answer(Request& request, int status, std::string_view reply);
  void on_socket_state(int descriptor, bool readable, bool writable);
  void await(const std::shared_ptr<Socket>& socket);
  void process(int readable, int writable);
  void arm_timer();

  EventLoop& loop_;
  ares_channeldata* channel_ = nullptr;
  std::map<int, std::shared_ptr<Socket>> sockets_;
  std::list<std::shared_ptr<Request>> pending_;
  std::vector<std::shared_ptr<Request>> finished_;
  Handle timer_;
  size_t queries_on_this_port_ = 0;
  bool spoiled_ = false;
};

}  // namespace rollcall::dns
