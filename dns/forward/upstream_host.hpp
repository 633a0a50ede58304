#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "base/log/log.hpp"
#include "base/net/resolver.hpp"

namespace rollcall::dns {

/// The addresses of an upstream's host name, which is resolved again whenever their TTL ends. After a failed lookup,
/// the previous addresses are kept, also if only one address family failed. Lookups run on one event loop, and any
/// thread may read the result.
class UpstreamHost {
 public:
  /// If `resolvers` is empty, those of resolv.conf are used.
  static std::shared_ptr<UpstreamHost> start(std::string name, std::vector<SocketAddress> resolvers, EventLoop& loop,
                                             Log log);

  std::vector<Address> addresses() const;

  /// Increases whenever the addresses change.
  uint64_t version() const { return version_; }

  /// Blocks until the first lookup has ended, or for `timeout`. Returns whether there are addresses.
  bool await_addresses(Duration timeout) const;

 private:
  UpstreamHost(std::string name, std::vector<SocketAddress> resolvers, EventLoop& loop, Log log)
      : name_(std::move(name)), resolvers_(std::move(resolvers)), loop_(loop), log_(std::move(log)) {}

  void resolve();
  void on_resolved(const ResolvedHost& result);
  void ask_for_missing_family(const ResolvedHost& result, AddressFamily family);
  void resolve_again(const std::string& failure, Duration ttl);
  /// Takes the addresses of both lists, unless there are none.
  void publish(std::vector<Address> addresses, const std::vector<Address>& more = {});

  std::string name_;
  std::vector<SocketAddress> resolvers_;
  EventLoop& loop_;
  Log log_;
  RepeatFilter warnings_;
  Duration backoff_{};
  Handle pending_;

  mutable std::mutex mutex_;
  mutable std::condition_variable tried_;
  bool has_tried_ = false;
  std::vector<Address> addresses_;
  std::atomic<uint64_t> version_{0};
};

}  // namespace rollcall::dns
