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

  /// A reply that may lack records is a failure, and has none.
  bool is_cut = false;
  /// The text of the server's Extended DNS Error, if it gave one.
  std::string remark = {};

  static Answer read(const UpstreamResult& result, const Question& question);
  /// Whether it says anything about the name. A failed lookup is not an absent name.
  bool is_conclusive() const { return rcode == Rcode::no_error || rcode == Rcode::name_error; }
};

/// Asks `servers` in turn, without health checks.
std::shared_ptr<Forwarder> make_stub_forwarder(const std::vector<SocketAddress>& servers, EventLoop& loop);

/// Asks servers in turn and waits for the answer, for commands. It goes to TCP for large replies.
class StubClient {
 public:
  StubClient(const std::vector<SocketAddress>& servers, Transport transport);

  Answer ask(NameView name, Type type);

 private:
  EventLoop loop_;
  Transport transport_;
  std::shared_ptr<Forwarder> forwarder_;
};

/// Reads the value of a flag. Throws InputError.
SocketAddress parse_server(const std::string& text, const std::string& flag = "--server");

}  // namespace rollcall::dns
