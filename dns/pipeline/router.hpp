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

  explicit Block(Name zone) : zone_(std::move(zone)) {}

  /// Handlers run in the order in which they are added.
  void add(std::unique_ptr<Handler> handler);
  void add(std::unique_ptr<Observer> observer) { observers_.push_back(std::move(observer)); }
  Options& options() { return options_; }

  NameView zone() const { return zone_; }
  const Options& options() const { return options_; }
  Outcome serve(const Question& question, Exchange& exchange) const;
  void prefetch(std::span<const NameView> names, const WorkerContext& worker) const;
  void notify(const Exchange& exchange, std::string_view sent) const;

 private:
  Name zone_;
  Options options_;
  std::vector<std::unique_ptr<Handler>> handlers_;
  std::vector<std::unique_ptr<Observer>> observers_;
};

/// The blocks that share one listening address.
class Router {
 public:
  void add(std::shared_ptr<const Block> block);
  /// The block with the longest zone that holds `name`, or null.
  const Block* find(NameView name) const;
  /// See Handler.
  void prefetch(std::span<const NameView> names, const WorkerContext& worker) const;

 private:
  std::vector<std::shared_ptr<const Block>> blocks_;
};

/// Answers with `alias`, a CNAME, followed by whatever this server finds for its target: stubs do not chase.
/// The alias exists whatever becomes of its target, so the result is always NOERROR.
Outcome answer_with_alias(Record alias, const Question& question, Exchange& exchange);

}  // namespace rollcall::dns
