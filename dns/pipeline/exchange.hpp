#pragma once

#include "base/loop/scheduler.hpp"
#include "base/random.hpp"
#include "dns/pipeline/request.hpp"

namespace rollcall::dns {

class Router;

/// Bounds the tables that have a slot for each worker.
constexpr size_t max_workers = 256;
/// Queries read at once. Twice this saves too little in system calls to measure, while the first waits longer.
constexpr size_t batch_size = 32;

/// What a worker lends to every query that it serves.
struct WorkerContext {
  size_t index = 0;
  Scheduler& scheduler;
  Random random;
};

/// One pass of a query through the handlers.
struct Exchange {
  const Query& query;
  Request& request;
  const Router& router;
  WorkerContext& worker;
  Reply& reply;

  /// The aliases that are being followed, innermost first.
  struct Alias {
    NameView name;
    const Alias* outer;
  };
  const Alias* aliases = nullptr;
  /// The question as it reached this block's `rewrite`, or null if there is none.
  const Question* before_rewrite = nullptr;
};

}  // namespace rollcall::dns
