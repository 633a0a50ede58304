#pragma once

#include <list>
#include <memory>
#include <span>

#include "base/log/log.hpp"
#include "base/metrics/counter.hpp"
#include "dns/pipeline/pod_traffic.hpp"
#include "dns/pipeline/router.hpp"
#include "dns/pipeline/traffic_sample.hpp"

namespace rollcall::dns {

struct ResponderCounters {
  /// Counts replies over TCP that lost records because of the limit of 65,535 bytes.
  Counter oversized_replies;
  /// Counts exceptions that escaped from a handler.
  Counter panics;
};

/// Turns a query's bytes into the reply's bytes, independently of any socket. Each worker has one.
class Responder {
 public:
  /// Receives a reply that was not ready at once. An empty reply means that nothing is to be sent.
  using Deliver = std::function<void(std::string_view)>;

  Responder(WorkerContext worker, Log log);

  /// Writes the reply to `out` and returns its size. `out` must have room for the largest reply that the transport
  /// allows. Returns 0 if there is no reply, or if the query must wait. In the latter case it calls `defer` to obtain a
  /// Deliver.
  template <typename Defer>
  size_t respond(const std::shared_ptr<const Router>& router, std::string_view packet, const Arrival& arrival,
                 std::span<char> out, const Defer& defer) {
    Request request(arrival);
    const auto size = run_pass(*router, packet, request, nullptr, out);
    if (!size) {
      start_waiting(park(router, packet, std::move(request), defer()));
    } else if (request.wants_refresh) {
      refresh(router, packet, arrival);
    }
    return size.value_or(0);
  }

  /// Prefetches the records that respond() will need for `packets`, of which there may be at most `batch_size`.
  void prefetch(const Router& router, std::span<const std::string_view> packets) const;

  /// Returns how many queries are waiting, for example for an upstream.
  size_t waiting() const { return parked_.size(); }
  const ResponderCounters& counters() const { return counters_; }
  const TrafficSample& traffic() const { return *traffic_; }
  PodTraffic& pod_traffic() { return pod_traffic_; }

 private:
  struct Parked {
    std::shared_ptr<const Router> router;
    std::string packet;
    Request request;
    Deliver deliver;
    Handle timer = {};
    /// The thread that finishes the lookup stores its result here before it wakes the worker.
    std::shared_ptr<const UpstreamResult> result = {};
  };
  using Lookup = PendingLookups::Lookup;
  using Ticket = std::list<Parked>::iterator;

  /// Returns the reply's size, or nothing if the query must wait. `completed` is the lookup that caused this replay. It
  /// is null on the first pass, and after a delay that was not a lookup.
  std::optional<size_t> run_pass(const Router& router, std::string_view packet, Request& request,
                                 const Lookup* completed, std::span<char> out);
  Outcome run_handlers(const Block* block, Exchange& exchange, const Lookup* completed);
  Encoded encode_for_client(const Exchange& exchange, Outcome outcome, std::span<char> out);
  Ticket park(const std::shared_ptr<const Router>& router, std::string_view packet, Request&& request, Deliver deliver);
  void unpark(Ticket ticket);
  void refresh(const std::shared_ptr<const Router>& router, std::string_view packet, const Arrival& arrival);
  void start_waiting(Ticket ticket) { ticket->request.hold ? keep_holding(ticket) : start_lookup(ticket); }
  void keep_holding(Ticket ticket);
  void start_lookup(Ticket ticket);
  void complete(Ticket ticket, std::shared_ptr<const UpstreamResult> result);
  void resume(Ticket ticket, const Lookup* completed);

  WorkerContext worker_;
  Log log_;
  Reply reply_;
  std::list<Parked> parked_;
  /// Entries kept for reuse. Hundreds are created and freed at a time, which is more than `malloc` keeps in its
  /// per-thread cache.
  std::list<Parked> spare_;
  std::unique_ptr<char[]> late_reply_;
  ResponderCounters counters_;
  PodTraffic pod_traffic_;
  std::unique_ptr<TrafficSample> traffic_ = std::make_unique_for_overwrite<TrafficSample>();
};

}  // namespace rollcall::dns
