#include <algorithm>

#include "dns/forward/ares_channel.hpp"

namespace rollcall::dns {
namespace {

/// A forger must guess the source port as well as the ID, so a port serves only a few queries.
constexpr size_t queries_per_port = 16;
/// On c-ares 1.18 each takes 75 KiB. Past this, ports are shared more widely instead.
constexpr size_t max_udp_channels = 32;

class PlainLink final : public Link {
 public:
  PlainLink(EventLoop& loop, const SocketAddress& server, Duration expire)
      : loop_(loop), server_(server), expire_(expire) {}

  Handle ask(std::string query, Transport transport, Done done) override {
    last_used_ = loop_.now();
    if (!expiry_) expire_when_idle();
    return (transport == Transport::tcp ? tcp_channel() : udp_channel()).ask(query, std::move(done));
  }

 private:
  AresChannel& tcp_channel() {
    if (!tcp_ || tcp_->is_spoiled()) tcp_ = std::make_shared<AresChannel>(loop_, server_, Transport::tcp);
    return *tcp_;
  }

  AresChannel& udp_channel() {
    std::erase_if(udp_, [](const auto& channel) { return channel->is_spoiled(); });
    for (const auto& channel : udp_) {
      if (channel->queries_on_this_port() < queries_per_port) return *channel;
    }
    if (udp_.size() == max_udp_channels) return *udp_[next_shared_++ % udp_.size()];
    return *udp_.emplace_back(std::make_shared<AresChannel>(loop_, server_, Transport::udp));
  }

  void expire_when_idle() {
    expiry_ = loop_.after(last_used_ + expire_ - loop_.now(), [this] {
      if (loop_.now() < last_used_ + expire_) return expire_when_idle();
      // Channels with queries under way live on through their handles.
      udp_.clear();
      tcp_.reset();
      expiry_.reset();
    });
  }

  EventLoop& loop_;
  SocketAddress server_;
  Duration expire_;
  std::vector<std::shared_ptr<AresChannel>> udp_;
  size_t next_shared_ = 0;
  std::shared_ptr<AresChannel> tcp_;
  Instant last_used_;
  Handle expiry_;
};

}  // namespace

std::unique_ptr<Link> make_plain_link(EventLoop& loop, const SocketAddress& server, Duration expire) {
  return std::make_unique<PlainLink>(loop, server, expire);
}

}  // namespace rollcall::dns
