#pragma once

#include "base/loop/scheduler.hpp"
#include "base/random.hpp"
#include "dns/pipeline/request.hpp"

namespace rollcall::dns {

class Router;
class WorkerLinks;

/// This bounds the size of the tables that have a slot for each worker.
constexpr size_t max_workers = 256;
/// How many UDP queries are read at once. Doubling it saves no measurable time in system calls, and delays the first
/// query of each batch.
constexpr size_t batch_size = 32;

/// The per-worker resources that are available while a query is served.
struct WorkerContext {
  size_t index = 0;
  Scheduler& scheduler;
  Random random;
  /// If this is null, the upstream thread sends all of the forwarded queries.
  WorkerLinks* links = nullptr;
};

/// One pass of a query through the handlers.
struct Exchange {
  const Query& query;
  Request& request;
  const Router& router;
  WorkerContext& worker;
  Reply& reply;

  /// A linked list of the CNAMEs that are being followed, innermost first.
  struct Alias {
    NameView name;
    const Alias* outer;
  };
  const Alias* aliases = nullptr;
  /// The question before this server block's `rewrite` changed it, or null if the block has no `rewrite`.
  const Question* before_rewrite = nullptr;
};

}  // namespace rollcall::dns
