#pragma once

#include "base/address.hpp"
#include "base/random.hpp"
#include "base/scheduler.hpp"
#include "dns/pipeline/pending_lookups.hpp"
#include "dns/wire/encoder.hpp"

namespace rollcall::dns {

class Router;

/// Bounds the tables that have a slot for each worker.
constexpr size_t max_workers = 256;
/// Queries read at once. Twice this saves too little in system calls to measure, while the first waits longer.
constexpr size_t batch_size = 32;

/// Where and when a query came in.
struct Arrival {
  SocketAddress client;
  Transport transport = Transport::udp;
  Instant time;
};

/// What a worker lends to every query that it serves.
struct WorkerContext {
  size_t index = 0;
  Scheduler& scheduler;
  Random random;
};

/// One query on its way through the handlers.
struct Exchange {
  const Query& query;
  const Arrival& arrival;
  const Router& router;
  WorkerContext& worker;
  Reply& reply;
  PendingLookups& lookups;

  /// The aliases that are being followed, innermost first.
  struct Alias {
    NameView name;
    const Alias* outer;
  };
  const Alias* aliases = nullptr;
};

}  // namespace rollcall::dns
