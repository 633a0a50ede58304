#pragma once

#include <memory>
#include <vector>

#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

class TsigGate;
struct TsigKey;

/// What a Corefile's server block does on one address.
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
  /// Whether the block takes a question in its zones.
  using Filter = std::function<bool(const Question&, Exchange&)>;

  /// The handlers run in the order given.
  Block(const ZoneList& zones, Options options, std::vector<std::unique_ptr<Handler>> handlers,
        std::vector<std::unique_ptr<Hook>> hooks, Filter filter = {}, const TsigGate* tsig = nullptr);

  bool accepts(const Question& question, Exchange& exchange) const { return !filter_ || filter_(question, exchange); }
  const ZoneList& zones() const { return zones_; }
  const Options& options() const { return options_; }
  const std::vector<std::unique_ptr<Hook>>& hooks() const { return hooks_; }
  /// Null if it has none.
  const TsigGate* tsig() const { return tsig_; }

  Outcome serve(const Question& question, Exchange& exchange) const;
  void prefetch(std::span<const NameView> names, const WorkerContext& worker) const;

 private:
  ZoneList zones_;
  Options options_;
  std::vector<std::unique_ptr<Handler>> handlers_;
  std::vector<std::unique_ptr<Hook>> hooks_;
  Filter filter_;
  const TsigGate* tsig_;
};

/// How long a TCP client may take to send its first query, to read a reply, and to send another query.
struct TcpTimeouts {
  Duration read = 10s;
  Duration write = 10s;
  Duration idle = 10s;
  uint64_t max_queries = UINT64_MAX;
};

struct TlsEndpoint;

/// The blocks that share one listening address.
class Router {
 public:
  /// Of blocks with the same zone, the earlier is tried first.
  explicit Router(std::vector<std::shared_ptr<const Block>> blocks);
  /// The block with the longest zone that holds the name, of those that accept the question, or null.
  const Block* find(const Question& question, Exchange& exchange) const;
  /// As in CoreDNS, all of the blocks share their keys. That of `block` comes first. Null if there is none.
  const TsigKey* find_key(const Name& name, const Block& block) const;

  /// See Handler.
  void prefetch(std::span<const NameView> names, const WorkerContext& worker) const;

  /// In place of the server's own.
  std::optional<TcpTimeouts> tcp_timeouts;
  /// Null for plain DNS. With it, the address has no UDP.
  std::shared_ptr<const TlsEndpoint> tls;

 private:
  std::vector<std::shared_ptr<const Block>> blocks_;
  ZoneList zones_;
  /// For each of `zones_`.
  std::vector<std::vector<const Block*>> blocks_of_zone_;
};

/// Replaces the reply with what this server finds for the target of `alias`, a CNAME. If nothing here serves the
/// target, that is an empty NOERROR with no source. If the lookup fails or the aliases form a loop, it is SERVFAIL.
Outcome resolve_target(const Record& alias, const Question& question, Exchange& exchange);

/// Answers with `alias`, a CNAME, followed by whatever this server finds for its target: stubs do not chase.
/// The alias exists whether or not its target does, so that is NOERROR. But if the target's lookup fails, an address
/// query fails too, since a bare CNAME would be cached as "no address".
Outcome answer_with_alias(Record alias, const Question& question, Exchange& exchange);

}  // namespace rollcall::dns
