#pragma once

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

enum class Outcome {
  /// The exchange's reply is filled in.
  answered,
  /// The query must wait, and will be replayed. See PendingLookups.
  waiting,
  /// No reply is sent.
  dropped,
  /// The reply is a zone transfer, whose messages come from Arrival::stream.
  streaming,
};

/// One step in a server block's chain. It either answers, or passes the question on and may then edit the reply. All
/// workers share each handler, and a query may pass through it more than once.
class Handler {
 public:
  virtual ~Handler() = default;
  virtual Outcome serve(const Question& question, Exchange& exchange) const = 0;
  /// A hint that these names, in the clients' letter case, are about to be asked. Prefetching the records of a whole
  /// batch lets the CPU cache misses overlap.
  virtual void prefetch(std::span<const NameView> /*names*/, const WorkerContext& /*worker*/) const {}

 protected:
  bool is_last() const { return next_ == nullptr; }
  Outcome pass_on(const Question& question, Exchange& exchange) const {
    if (next_ != nullptr) return next_->serve(question, exchange);
    exchange.reply.fail(Rcode::server_failure, "", "no directive of this server block answers for the name");
    return Outcome::answered;
  }

  /// Like pass_on(), but skips the next handler, which must exist.
  Outcome skip_next(const Question& question, Exchange& exchange) const { return next_->pass_on(question, exchange); }

 private:
  friend class Block;
  const Handler* next_ = nullptr;
};

/// Is notified of each event in a query's life exactly once, however often the query is replayed. Side effects such as
/// logging therefore belong in a hook. All workers share each hook.
class Hook {
 public:
  virtual ~Hook() = default;

  /// Called before the first handler runs. It may fill in the request's options and metadata.
  virtual void on_query(Exchange& /*exchange*/) const {}
  /// Called when an upstream lookup has finished, before the handlers see its result.
  virtual void on_upstream_result(const Exchange& /*exchange*/, const Question& /*question*/,
                                  const UpstreamResult& /*result*/) const {}
  /// Called when the reply has been encoded for sending.
  virtual void on_reply(const Exchange& /*exchange*/, std::string_view /*sent*/) const {}
};

}  // namespace rollcall::dns
