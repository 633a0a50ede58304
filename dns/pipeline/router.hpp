#pragma once

#include <memory>
#include <vector>

#include "dns/pipeline/handler.hpp"

namespace rollcall::dns {

/// What a Corefile's server block does for one of its zones.
class Block {
 public:
  struct Options {
    /// Sets the RA (recursion available) flag on every reply.
    bool recursive = false;
    /// Lets in class CH as well as IN.
    bool chaos = false;
    uint16_t udp_size = max_udp_size;
    /// Lets in AXFR and IXFR.
    bool transfers = false;
    /// Among the blocks of its file.
    uint32_t position = 0;
  };
  /// Whether the block takes a question in its zone.
  using Filter = std::function<bool(const Question&, Exchange&)>;

  /// The handlers run in the order given.
  Block(Name zone, Options options, std::vector<std::unique_ptr<Handler>> handlers,
        std::vector<std::unique_ptr<Hook>> hooks, Filter filter = {});

  bool accepts(const Question& question, Exchange& exchange) const { return !filter_ || filter_(question, exchange); }
  NameView zone() const { return zone_; }
  const Options& options() const { return options_; }
  const std::vector<std::unique_ptr<Hook>>& hooks() const { return hooks_; }

  Outcome serve(const Question& question, Exchange& exchange) const;
  void prefetch(std::span<const NameView> names, const WorkerContext& worker) const;

 private:
  Name zone_;
  Options options_;
  std::vector<std::unique_ptr<Handler>> handlers_;
  std::vector<std::unique_ptr<Hook>> hooks_;
  Filter filter_;
};

/// How long a TCP client may take to send its first query, to read a reply, and to send another query.
struct TcpTimeouts {
  Duration read = 10s;
  Duration write = 10s;
  Duration idle = 10s;
  uint64_t max_queries = UINT64_MAX;
};

/// The blocks that share one listening address.
class Router {
 public:
  void add(std::shared_ptr<const Block> block);
  /// The block with the longest zone that holds the name, of those that accept the question, or null.
  const Block* find(const Question& question, Exchange& exchange) const;
  /// See Handler.
  void prefetch(std::span<const NameView> names, const WorkerContext& worker) const;

  /// In place of the server's own.
  std::optional<TcpTimeouts> tcp_timeouts;

 private:
  std::vector<std::shared_ptr<const Block>> blocks_;
};

/// Replaces the reply with what this server finds for the target of `alias`, a CNAME. That is empty if it serves no
/// such zone, or if the aliases form a loop.
Outcome resolve_target(const Record& alias, const Question& question, Exchange& exchange);

/// Answers with `alias`, a CNAME, followed by whatever this server finds for its target: stubs do not chase.
/// The alias exists whatever becomes of its target, so the result is always NOERROR.
Outcome answer_with_alias(Record alias, const Question& question, Exchange& exchange);

}  // namespace rollcall::dns
