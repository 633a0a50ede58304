#pragma once

#include "base/log/log.hpp"
#include "dns/forward/forwarder.hpp"
#include "dns/wire/presentation.hpp"

namespace rollcall::dns {

/// A reply that owns its records.
struct Answer {
  Rcode rcode = Rcode::server_failure;
  std::vector<OwnedRecord> records = {};
  std::vector<OwnedRecord> additional = {};
  /// Why there was no reply, if there was none.
  std::string failure = {};

  /// The reply was too large even for TCP. That counts as a failure, and `records` is empty.
  bool is_cut = false;
  /// The records that a reply has although it is too large.
  std::vector<OwnedRecord> partial_records = {};
  /// The text of the server's Extended DNS Error, if it gave one.
  std::string remark = {};

  static Answer read(const UpstreamResult& result, const Question& question);
  /// Whether the reply says if the name exists. A failed lookup does not mean that the name is absent.
  bool is_conclusive() const { return rcode == Rcode::no_error || rcode == Rcode::name_error; }
};

/// Makes a forwarder that tries `servers` in order, without health checks.
std::shared_ptr<Forwarder> make_stub_forwarder(const std::vector<SocketAddress>& servers, EventLoop& loop);

/// A blocking DNS client for commands. It tries the servers in order, and retries truncated replies over TCP.
class StubClient {
 public:
  StubClient(const std::vector<SocketAddress>& servers, Transport transport);

  Answer ask(NameView name, Type type);

 private:
  EventLoop loop_;
  Transport transport_;
  std::shared_ptr<Forwarder> forwarder_;
};

/// Parses a server's address from the command line. Throws InputError, which names `flag`.
SocketAddress parse_server(const std::string& text, const std::string& flag = "--server");

}  // namespace rollcall::dns
