#pragma once

#include <optional>
#include <string>

#include "base/net/accepted_connection.hpp"
#include "dns/pipeline/request.hpp"

namespace rollcall::dns {

/// Paces a zone transfer on one connection. It produces one message in each turn of the event loop, and only as fast as
/// the client reads.
class TransferSender {
 public:
  /// `resume` is called when the next message may be produced.
  TransferSender(AcceptedConnection& connection, const ConnectionTable& table, Scheduler::Task resume)
      : connection_(connection), table_(table), resume_(std::move(resume)) {}

  /// A handler starts a transfer by filling this in.
  ReplyStream* stream() { return &stream_; }
  bool is_active() const { return stream_.next || next_turn_; }

  /// Returns the message that is due, "" at the end of the transfer, or nothing if no message is due now.
  std::optional<std::string> next_message();
  void cancel();

 private:
  AcceptedConnection& connection_;
  const ConnectionTable& table_;
  Scheduler::Task resume_;
  ReplyStream stream_;
  Handle next_turn_;
};

}  // namespace rollcall::dns
