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
  };

  /// The handlers run in the order given.
  Block(Name zone, Options options, std::vector<std::unique_ptr<Handler>> handlers,
        std::vector<std::unique_ptr<Hook>> hooks);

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
};

/// The blocks that share one listening address.
class Router {
 public:
  void add(std::shared_ptr<const Block> block);
  /// The block with the longest zone that holds the name, or null.
  const Block* find(const Question& question) const;
  /// See Handler.
  void prefetch(std::span<const NameView> names, const WorkerContext& worker) const;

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
