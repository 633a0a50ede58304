#pragma once

#include <memory>
#include <vector>

#include "dns/pipeline/handler.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

class TsigGate;
struct TsigKey;

/// The handlers and hooks of one Corefile server block on one listening address.
class Block {
 public:
  struct Options {
    /// Sets the RA (recursion available) flag on every reply.
    bool recursive = false;
    /// Accepts queries of class CH as well as IN.
    bool chaos = false;
    /// The largest UDP reply. `bufsize` lowers it.
    uint16_t udp_limit = max_datagram_size;
    /// Accepts AXFR and IXFR queries.
    bool transfers = false;
    /// The block's position in the Corefile.
    uint32_t position = 0;
  };
  /// Decides whether the block accepts a question that is within its zones. `view` sets this.
  using Filter = std::function<bool(const Question&, Exchange&)>;

  /// The handlers run in the order given.
  Block(const ZoneList& zones, Options options, std::vector<std::unique_ptr<Handler>> handlers,
        std::vector<std::unique_ptr<Hook>> hooks, Filter filter = {}, const TsigGate* tsig = nullptr);

  bool accepts(const Question& question, Exchange& exchange) const { return !filter_ || filter_(question, exchange); }
  const ZoneList& zones() const { return zones_; }
  const Options& options() const { return options_; }
  const std::vector<std::unique_ptr<Hook>>& hooks() const { return hooks_; }
  /// Whether no directive has added a handler or a hook to the block.
  bool is_empty() const { return handlers_.empty() && hooks_.empty(); }
  /// Returns null if the block has no `tsig` directive.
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

/// The server blocks that share one listening address.
class Router {
 public:
  /// If several blocks serve the same zone, the earliest is tried first.
  explicit Router(std::vector<std::shared_ptr<const Block>> blocks);
  /// Returns the block with the longest matching zone among those that accept the question. Returns null if there is
  /// none, or if that block is empty.
  const Block* find(const Question& question, Exchange& exchange) const;
  /// Returns the TSIG key with this name, or null. As in CoreDNS, the blocks share their keys, but those of `block`
  /// take precedence.
  const TsigKey* find_key(const Name& name, const Block& block) const;

  /// See Handler::prefetch().
  void prefetch(std::span<const NameView> names, const WorkerContext& worker) const;

  /// If set, these replace the server's default idle timeout.
  std::optional<TcpTimeouts> tcp_timeouts;
  /// Null for plain DNS. An address that serves TLS has no UDP socket.
  std::shared_ptr<const TlsEndpoint> tls;
  /// If set, this is called for the replies to queries that no block accepts.
  std::shared_ptr<const Hook> unrouted_hook;

 private:
  std::vector<std::shared_ptr<const Block>> blocks_;
  ZoneList zones_;
  /// The blocks that serve each of `zones_`, in the same order.
  std::vector<std::vector<const Block*>> blocks_of_zone_;
};

/// Replaces the reply with this server's answer for the target of `alias`, which is a CNAME record. If nothing here
/// serves the target, the reply is an empty NOERROR without a source. If the lookup fails or the CNAMEs form a loop, it
/// is SERVFAIL.
Outcome resolve_target(const Record& alias, const Question& question, Exchange& exchange);

/// Answers with `alias`, which is a CNAME record, followed by this server's answer for its target, because stub
/// resolvers do not follow CNAMEs. The result is NOERROR even if the target does not exist. But if the target's lookup
/// fails, an address query fails too, because clients would cache a lone CNAME as "no address".
Outcome answer_with_alias(Record alias, const Question& question, Exchange& exchange);

}  // namespace rollcall::dns
