#include "dns/server/transfer_sender.hpp"

#include <algorithm>

#include "dns/server/tcp_server.hpp"

namespace rollcall::dns {

std::optional<std::string> TransferSender::next_message() {
  if (!stream_.next || next_turn_) return std::nullopt;
  // A transfer always fills the kernel's send buffer, so that counts too. The cap lets one transfer of any size fit.
  connection_.set_held_bytes(std::min(stream_.held_bytes + 2 * tcp_send_buffer_size, table_.limits().unsent_bytes / 2));
  if (!connection_.is_open() || connection_.has_unsent()) return std::nullopt;

  std::string message = stream_.next();
  if (message.empty()) cancel();
  next_turn_ = table_.loop().after(0s, [this] {
    const auto owner = connection_.shared_from_this();
    next_turn_.reset();
    resume_();
  });
  return message;
}

void TransferSender::cancel() {
  stream_ = {};
  connection_.set_held_bytes(0);
}

}  // namespace rollcall::dns
