#pragma once

#include "base/net/address.hpp"
#include "base/os/file_descriptor.hpp"
#include "base/time.hpp"
#include "dns/wire/name.hpp"

namespace rollcall::node {

/// Finds out whether a cluster DNS server answers, without ever waiting for it.
///
/// It asks for the PTR record of a Service's address. That needs no knowledge of the cluster's domain, and only a
/// server that has synced can give it.
class DnsProbe {
 public:
  /// `upstream` is the address of the node cache's upstream Service. With `via_kube_proxy`, the query evades the node
  /// cache's own rules, so that `server` may be one of its addresses.
  DnsProbe(const SocketAddress& server, const SocketAddress& upstream, bool via_kube_proxy, Duration interval);

  /// Reads the reply if there is one, and sends the next query when that is due.
  void poll(Instant now);

  /// When the server last gave a reply that was not an error, and when it last gave the record.
  Instant last_reply() const { return last_reply_; }
  Instant last_record() const { return last_record_; }

 private:
  void send();

  SocketAddress server_;
  SocketAddress upstream_;
  bool via_kube_proxy_;
  Duration interval_;
  dns::Name name_;
  FileDescriptor socket_;
  Instant next_query_;
  Instant last_reply_ = Instant::min();
  Instant last_record_ = Instant::min();
};

}  // namespace rollcall::node
