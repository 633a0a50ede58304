#pragma once

#include <list>
#include <memory>
#include <span>

#include "base/log/log.hpp"
#include "base/metrics/counter.hpp"
#include "dns/pipeline/router.hpp"
#include "dns/pipeline/traffic_sample.hpp"

namespace rollcall::dns {

struct ResponderCounters {
  /// Replies over TCP that lost records to the limit of 65,535 bytes.
  Counter oversized_replies;
  /// Exceptions that escaped a handler.
  Counter panics;
};

/// Turns a query's bytes into its reply's bytes, and knows nothing of sockets. Each worker has one.
class Responder {
 public:
  /// Takes a reply that had to be waited for. An empty one means that the client gets nothing.
  using Deliver = std::function<void(std::string_view)>;

  Responder(WorkerContext worker, Log log);

  /// Writes the reply to `out`, which has room for the largest that the transport allows, and returns its size.
  /// Returns 0 if there is no reply, or none yet. In the latter case it calls `defer`, to get a Deliver.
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

  /// Makes respond() quicker for `packets`, of which there are at most `batch_size`.
  void prefetch(const Router& router, std::span<const std::string_view> packets) const;

  /// How many queries await another server.
  size_t waiting() const { return parked_.size(); }
  const ResponderCounters& counters() const { return counters_; }
  const TrafficSample& traffic() const { return *traffic_; }

 private:
  struct Parked {
    std::shared_ptr<const Router> router;
    std::string packet;
    Request request;
    Deliver deliver;
    Handle timer = {};
    /// Where another thread leaves the lookup's result, before it wakes the worker.
    std::shared_ptr<const UpstreamResult> result = {};
  };
  using Lookup = PendingLookups::Lookup;
  using Ticket = std::list<Parked>::iterator;

  /// Returns the reply's size, or nothing if the query must wait.
  /// `completed` is the lookup that led to this replay, or null on the first pass and after a hold.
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
  /// Kept for their memory. They come and go by the hundred, which is more than `malloc` caches.
  std::list<Parked> spare_;
  std::unique_ptr<char[]> late_reply_;
  ResponderCounters counters_;
  std::unique_ptr<TrafficSample> traffic_ = std::make_unique_for_overwrite<TrafficSample>();
};

}  // namespace rollcall::dns
