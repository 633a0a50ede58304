#include "dns/server/udp_server.hpp"

#include <cstring>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>

#include "base/net/sockets.hpp"

namespace rollcall::dns {
namespace {

namespace asio = boost::asio;

/// After this many batches in a row, TCP clients and upstream replies get their turn.
constexpr int batches_per_turn = 8;
/// This holds about ten milliseconds of queries at full speed, if the kernel's limit allows it.
constexpr int socket_buffer_size = 1 << 20;

/// The client's address, and the local address to which it sent its query.
struct Path {
  NativeAddress peer;
  socklen_t peer_size;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))> control;
  size_t control_size;

  msghdr header(iovec& data) {
    return {&peer, peer_size, &data, 1, control_size == 0 ? nullptr : control.data(), control_size, 0};
  }

  /// Reuses the query's packet info for the reply. The local address is kept, and the interface is cleared so that
  /// normal routing applies.
  void prepare_reply(const msghdr& received) {
    peer_size = received.msg_namelen;
    control_size = received.msg_controllen;
    if (control_size == 0) return;
    const size_t interface_field =
        peer.any.sa_family == AF_INET ? offsetof(in_pktinfo, ipi_ifindex) : offsetof(in6_pktinfo, ipi6_ifindex);
    std::memset(control.data() + CMSG_LEN(0) + interface_field, 0, sizeof(int));
  }
};

void configure(int socket) {
  const Address address = local_address(socket).address;
  // Packet info is needed only for a wildcard socket. Any other replies from its bound address.
  if (address.is_unspecified() && address.is_v4()) set_option(socket, IPPROTO_IP, IP_PKTINFO, 1);
  if (address.is_unspecified() && !address.is_v4()) set_option(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
  // Ignore path MTU hints, which can be forged to make us fragment (RFC 9715).
  set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_OMIT);
  set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_OMIT);
  set_option(socket, SOL_SOCKET, SO_RCVBUF, socket_buffer_size);
  set_option(socket, SOL_SOCKET, SO_SNDBUF, socket_buffer_size);
}

}  // namespace

/// The large buffers come last, so that the small fields occupy few cache lines and unused pages cost no memory.
struct UdpServer::Batch {
  struct Slot {
    Path path;
    iovec query_data;
    iovec reply_data;
  };

  std::array<mmsghdr, batch_size> received;
  std::array<std::string_view, batch_size> queries;
  std::array<mmsghdr, batch_size> replies;
  std::array<Slot, batch_size> slots;
  /// The replies are stored here back to back. A batch of ordinary ones always leaves room for the largest.
  std::array<char, batch_size * safe_udp_size + max_datagram_size> reply_bytes;
  /// Each buffer is padded by one cache line. Otherwise their starts would all map to the same CPU cache set.
  std::array<std::array<char, max_query_size + 64>, batch_size> query_bytes;

  /// The kernel overwrites the sizes in each header that it fills.
  void reset(size_t count) {
    for (size_t i = 0; i < count; ++i) {
      Slot& slot = slots[i];
      slot.path.peer_size = sizeof slot.path.peer;
      slot.path.control_size = slot.path.control.size();
      slot.query_data = {query_bytes[i].data(), max_query_size};
      received[i].msg_hdr = slot.path.header(slot.query_data);
    }
  }
};

class UdpServer::Socket final : public Listener, public std::enable_shared_from_this<Socket> {
 public:
  Socket(UdpServer& server, FileDescriptor socket, std::shared_ptr<const Route> route)
      : server_(server), socket_(std::move(socket)), watch_(server.loop_.context()), route_(std::move(route)) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() override {
    send_late_replies();
    watch_.release();
  }

  /// SO_REUSEPORT skips connected sockets, so we connect this one to itself. It can still drain its queue and reply to
  /// anyone.
  void step_aside() override {
    const SocketAddress own = local_address(socket_.get());
    const NativeAddress native = to_native(own);
    if (!own.address.is_unspecified()) static_cast<void>(::connect(socket_.get(), &native.any, native.size()));
  }

  void await_queries() {
    boost::system::error_code error;
    if (!watch_.is_open()) watch_.assign(socket_.get(), error);
    if (error) return soon(&Socket::take_turn);  // epoll is out of memory, so we fall back to polling.
    watch_.async_wait(asio::posix::descriptor_base::wait_read, [weak = weak_from_this()](boost::system::error_code) {
      if (const auto self = weak.lock()) self->take_turn();
    });
  }

 private:
  struct LateReply {
    Path path;
    size_t size;
  };

  void take_turn() {
    if (!route_->router) return;
    for (int batch = 0; batch < batches_per_turn; ++batch) {
      // After a batch of several queries, more have probably arrived. Reading again is then cheaper than waiting on
      // epoll.
      if (serve_batch() <= 1) return await_queries();
    }
    // The kernel notifies epoll for every datagram on a registered socket. A busy socket is polled anyway, so we
    // unregister it.
    watch_.release();
    soon(&Socket::take_turn);
  }

  /// Runs `step` after the loop's other ready handlers.
  void soon(void (Socket::*step)()) {
    asio::post(server_.loop_.context(), [weak = weak_from_this(), step] {
      if (const auto self = weak.lock()) std::invoke(step, *self);
    });
  }

  size_t serve_batch() {
    Batch& batch = *server_.batch_;
    const int result = ::recvmmsg(socket_.get(), batch.received.data(), batch_size, MSG_DONTWAIT, nullptr);
    if (result <= 0) return 0;
    const auto count = static_cast<size_t>(result);

    const Instant now = server_.loop_.now();
    for (size_t i = 0; i < count; ++i) batch.queries[i] = {batch.query_bytes[i].data(), batch.received[i].msg_len};
    if (count > 1) server_.responder_.prefetch(*route_->router, std::span(batch.queries).first(count));
    size_t reply_count = 0;
    std::span<char> room = batch.reply_bytes;
    for (size_t i = 0; i < count; ++i) {
      if (room.size() < max_datagram_size) {
        send(std::span(batch.replies).first(std::exchange(reply_count, 0)));
        room = batch.reply_bytes;
      }
      Batch::Slot& slot = batch.slots[i];
      slot.path.prepare_reply(batch.received[i].msg_hdr);
      const Arrival arrival{from_native(slot.path.peer), Transport::udp, now};
      const size_t size = server_.responder_.respond(route_->router, batch.queries[i], arrival, room,
                                                     [&] { return send_later(slot.path); });
      if (size == 0) continue;
      slot.reply_data = {room.data(), size};
      room = room.subspan(size);
      batch.replies[reply_count++].msg_hdr = slot.path.header(slot.reply_data);
    }
    send(std::span(batch.replies).first(reply_count));
    batch.reset(count);
    return count;
  }

  void send(std::span<mmsghdr> replies) {
    while (!replies.empty()) {
      const int sent = ::sendmmsg(socket_.get(), replies.data(), static_cast<unsigned>(replies.size()), MSG_DONTWAIT);
      // An error, such as an unreachable client, concerns only the first reply. We skip it and send the others.
      replies = replies.subspan(static_cast<size_t>(std::max(sent, 1)));
    }
  }

  /// Upstream results arrive in bursts, so their replies are collected and sent with one system call.
  Responder::Deliver send_later(const Path& path) {
    return [this, self = shared_from_this(), path](std::string_view reply) {
      if (reply.empty()) return;
      late_replies_.push_back({path, reply.size()});
      late_bytes_ += reply;
      if (late_replies_.size() == batch_size || late_bytes_.size() > batch_size * safe_udp_size)
        return send_late_replies();
      if (late_replies_.size() == 1) soon(&Socket::send_late_replies);
    };
  }

  void send_late_replies() {
    std::array<iovec, batch_size> data;
    std::array<mmsghdr, batch_size> messages;
    for (size_t i = 0, offset = 0; i < late_replies_.size(); offset += late_replies_[i++].size) {
      data[i] = {late_bytes_.data() + offset, late_replies_[i].size};
      messages[i] = {late_replies_[i].path.header(data[i]), 0};
    }
    send(std::span(messages).first(late_replies_.size()));
    late_replies_.clear();
    late_bytes_.clear();
  }

  UdpServer& server_;
  FileDescriptor socket_;
  /// Refers to the socket, without owning it, while it is registered with epoll.
  asio::posix::stream_descriptor watch_;
  std::shared_ptr<const Route> route_;
  std::vector<LateReply> late_replies_;
  /// The bytes of `late_replies_`, back to back.
  std::string late_bytes_;
};

UdpServer::UdpServer(EventLoop& loop, Responder& responder)
    : loop_(loop), responder_(responder), batch_(std::make_unique_for_overwrite<Batch>()) {
  batch_->reset(batch_size);
}

UdpServer::~UdpServer() = default;

std::shared_ptr<Listener> UdpServer::listen(FileDescriptor socket, std::shared_ptr<const Route> route) {
  configure(socket.get());
  auto served = std::make_shared<Socket>(*this, std::move(socket), std::move(route));
  served->await_queries();
  return served;
}

}  // namespace rollcall::dns
