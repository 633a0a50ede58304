#pragma once

#include <list>

#include "base/loop/event_loop.hpp"
#include "base/os/file_descriptor.hpp"
#include "dns/subscription/subscribers.hpp"

namespace rollcall::dns {

/// One worker's connections from subscribed caches. They are apart from other TCP connections, which can then neither
/// evict them nor use up their memory.
class SubscriptionServer {
 public:
  /// Past `max_unsent_bytes` in all, the slowest reader is cut off, and one without the key first.
  SubscriptionServer(EventLoop& loop, Responder& responder, SubscriptionHub& hub, size_t workers,
                     size_t max_unsent_bytes);
  ~SubscriptionServer();

  SubscriptionHub& hub() const { return hub_; }

  /// Takes over a connection whose greeting has ended in a place.
  void adopt(FileDescriptor socket, const SocketAddress& node, Greeting greeting, std::shared_ptr<const Route> route);

  void invalidate(const Invalidation& invalidation) { subscribers_.invalidate(invalidation); }

 private:
  class Connection;

  void close_silent();
  void enforce_unsent_limit();

  EventLoop& loop_;
  SubscriptionHub& hub_;
  size_t max_unsent_bytes_;
  Subscribers subscribers_;
  std::list<std::shared_ptr<Connection>> connections_;
  size_t unsent_bytes_ = 0;
  Handle sweep_;
};

}  // namespace rollcall::dns
