#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/type_map.hpp"
#include "dns/pipeline/metadata.hpp"
#include "dns/pipeline/search_path.hpp"
#include "dns/pipeline/zone_source.hpp"
#include "server/config/config.hpp"
#include "server/config/process.hpp"
#include "server/monitoring/web_config.hpp"

namespace rollcall::cluster {
class ClusterSet;
}

namespace rollcall::config {

/// The handlers and hooks of one server block on one address, while the plugins are building them.
struct Chain {
  dns::ZoneList zones;
  SocketAddress address;
  std::string view;
  /// Whether the address is a `tls://` one. If so, the `tls` plugin sets the next field.
  bool is_tls = false;
  std::shared_ptr<const dns::TlsEndpoint> tls = {};
  dns::Block::Filter filter = {};
  std::vector<std::unique_ptr<dns::Handler>> handlers = {};
  std::vector<std::unique_ptr<dns::Hook>> hooks = {};
  /// This hook is called for queries to this address that match no server block.
  std::shared_ptr<const dns::Hook> unrouted_hook = {};

  // What plugins offer to one another. A plugin fills these in as it builds. One that comes earlier in the chain reads
  // them in ChainBuilder::when_complete().

  std::vector<const dns::MetadataSource*> metadata_sources = {};
  std::vector<const dns::SearchPathSource*> search_path_sources = {};
  std::vector<const dns::ZoneSource*> zone_sources = {};
  /// The hook that fills in a request's metadata, or null.
  const dns::Hook* metadata_collector = nullptr;
  /// The handler whose keys verify signed queries, or null.
  const dns::TsigGate* tsig = nullptr;
  /// The last handler that may pass on a different name from the one that it was asked, or null.
  const dns::Handler* last_renamer = nullptr;
  /// Holds data that only two plugins share, in a struct that one of them declares. See plugins/kubernetes/shared.hpp.
  TypeMap shared = {};

  /// Constructs a handler or a hook, and appends it to the chain.
  template <typename Part, typename... Args>
  Part& add(Args&&... args) {
    auto part = std::make_unique<Part>(std::forward<Args>(args)...);
    Part& added = *part;
    if constexpr (std::is_base_of_v<dns::Hook, Part>) {
      hooks.push_back(std::move(part));
    } else {
      handlers.push_back(std::move(part));
    }
    return added;
  }

  void insert_before(const dns::Handler& later, std::unique_ptr<dns::Handler> handler);
  void insert_after(const dns::Handler& earlier, std::unique_ptr<dns::Handler> handler);
  /// The value of CoreDNS's `server` label: `dns://:53`.
  std::string server_label() const;
};

/// The context in which a plugin builds its handlers. A plugin builds once for each server block, which has one chain
/// for each of its addresses. During a reload, this happens on the loader thread.
class ChainBuilder {
 public:
  ChainBuilder(const BlockConfig& block, Process& process, cluster::ClusterSet& clusters);

  Process& process() { return process_; }
  cluster::ClusterSet& clusters() { return clusters_; }
  std::vector<Chain>& chains() { return chains_; }

  /// Adds the same handler or hook to every chain.
  template <typename Part, typename... Args>
  void add(const Args&... args) {
    for (Chain& chain : chains_) chain.add<Part>(args...);
  }

  /// Runs `step` after every plugin has built, so that it can use what later plugins offer. The steps run in reverse
  /// order of registration.
  void when_complete(std::function<void()> step) { final_steps_.push_back(std::move(step)); }

  /// A task is called on the main loop once the block is serving. Its handle is kept until the next reload.
  using Task = std::function<Handle()>;
  void run_while_active(Task start) { tasks_.push_back(std::move(start)); }
  void repeat_while_active(Duration interval, Scheduler::Task task);

  /// Adds to what `rollcall status` shows. It is called on the main loop.
  using Reporter = std::function<void(nlohmann::json& status)>;
  void report_in_status(Reporter reporter) { reporters_.push_back(std::move(reporter)); }
  const std::vector<Reporter>& reporters() const { return reporters_; }

  /// Applies a Prometheus web configuration, such as TLS and passwords, to an HTTP address.
  void protect_http(const SocketAddress& address, monitoring::WebConfigSource source) {
    web_configs_[address] = std::move(source);
  }
  const monitoring::WebConfigs& web_configs() const { return web_configs_; }

  struct AddressBlocks {
    std::vector<std::shared_ptr<const dns::Block>> blocks;
    std::optional<dns::TcpTimeouts> tcp_timeouts;
    std::shared_ptr<const dns::TlsEndpoint> tls;
    std::shared_ptr<const dns::Hook> unrouted_hook;
  };

  /// Adds the finished blocks to `listeners`, and returns their tasks.
  std::vector<Task> finish(std::map<SocketAddress, AddressBlocks>& listeners);

 private:
  const BlockConfig& block_;
  Process& process_;
  cluster::ClusterSet& clusters_;
  std::vector<Chain> chains_;
  std::vector<std::function<void()>> final_steps_;
  std::vector<Task> tasks_;
  std::vector<Reporter> reporters_;
  monitoring::WebConfigs web_configs_;
};

}  // namespace rollcall::config
