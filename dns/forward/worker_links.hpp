#pragma once

#include <list>
#include <map>
#include <memory>

#include "dns/forward/attempt.hpp"

namespace rollcall::dns {

/// One worker's own UDP links to upstreams. Most forwarded queries are answered at the first attempt, and making that
/// attempt on the worker saves two switches between threads.
class WorkerLinks {
 public:
  WorkerLinks(EventLoop& loop, size_t workers);

  /// Calls `done` on this worker within the attempt's timeout, unless the worker stops first. `owner` is kept alive
  /// until then, and must keep `upstream` alive.
  void ask(const std::shared_ptr<const LinkOptions>& upstream, const Attempt& attempt, std::shared_ptr<void> owner,
           Attempt::Done done);

 private:
  struct Flight {
    explicit Flight(DeadlineQueue& deadlines) : attempt(deadlines) {}

    std::shared_ptr<void> owner;
    Attempt::Done done;
    PendingAttempt attempt;
  };
  using Flights = std::list<Flight>;

  Link& link_to(const std::shared_ptr<const LinkOptions>& upstream);
  void finish(Flights::iterator flight, Attempt::Result result);

  EventLoop& loop_;
  size_t max_ports_;
  DeadlineQueue deadlines_{loop_};
  std::map<std::weak_ptr<const LinkOptions>, std::unique_ptr<Link>, std::owner_less<>> links_;
  /// Removes the links to upstreams that a reload has dropped.
  Handle sweep_;
  Flights flights_;
  /// These are kept for reuse.
  Flights spare_;
};

}  // namespace rollcall::dns
