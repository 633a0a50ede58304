#include "dns/server/udp_server.hpp"

#include <cstring>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>

#include "base/net/sockets.hpp"

namespace rollcall::dns {
namespace {

namespace asio = boost::asio;

/// After this many batches in a row, TCP clients and upstream replies get their turn.
constexpr int batches_per_turn = 8;
/// Holds about ten milliseconds of queries at full speed, where the kernel allows as much.
constexpr int socket_buffer_size = 1 << 20;

/// Who asked, and which of our addresses they asked.
struct Path {
  NativeAddress peer;
  socklen_t peer_size;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))> control;
  size_t control_size;

  msghdr header(iovec& data) {
    return {&peer, peer_size, &data, 1, control_size == 0 ? nullptr : control.data(), control_size, 0};
  }

  /// Turns the packet info that came in into that of the reply: the same local address, routed as usual.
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
  // A socket bound to one address answers from it anyway.
  if (address.is_unspecified() && address.is_v4()) set_option(socket, IPPROTO_IP, IP_PKTINFO, 1);
  if (address.is_unspecified() && !address.is_v4()) set_option(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
  // Ignore path MTU hints, which can be forged to make us fragment (RFC 9715).
  set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_OMIT);
  set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_OMIT);
  set_option(socket, SOL_SOCKET, SO_RCVBUF, socket_buffer_size);
  set_option(socket, SOL_SOCKET, SO_SNDBUF, socket_buffer_size);
}

}  // namespace

/// The large buffers lie apart, so that the rest shares few cache lines, and pages that no batch reaches cost nothing.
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
  /// The replies lie here one after another.
  std::array<char, batch_size * max_udp_size> reply_bytes;
  /// A cache line longer than need be, or the starts of all would compete for the same set of the cache.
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

  /// The kernel passes over a connected socket when it picks one of a port's. This one can still empty its queue, and
  /// reply to anyone.
  void step_aside() override {
    const SocketAddress own = local_address(socket_.get());
    const NativeAddress native = to_native(own);
    if (!own.address.is_unspecified()) static_cast<void>(::connect(socket_.get(), &native.any, native.size()));
  }

  void await_queries() {
    boost::system::error_code error;
    if (!watch_.is_open()) watch_.assign(socket_.get(), error);
    if (error) return soon(&Socket::take_turn);  // The kernel is short of memory, and polling beats going deaf.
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
      // While several were answered more have likely come, and asking for them costs less than waiting again.
      if (serve_batch() <= 1) return await_queries();
    }
    // The kernel calls on epoll for each datagram in and out of a watched socket. A busy one needs no watching.
    watch_.release();
    soon(&Socket::take_turn);
  }

  /// Takes `step` once what is ready now has run.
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
      // An error is about the first reply alone, say an unreachable client. The others still go.
      replies = replies.subspan(static_cast<size_t>(std::max(sent, 1)));
    }
  }

  /// Upstreams' results come in runs, so the replies that one run gives are sent together after it.
  Responder::Deliver send_later(const Path& path) {
    return [this, self = shared_from_this(), path](std::string_view reply) {
      if (reply.empty()) return;
      late_replies_.push_back({path, reply.size()});
      late_bytes_ += reply;
      if (late_replies_.size() == batch_size) return send_late_replies();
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
  /// Borrows the socket for as long as epoll watches it.
  asio::posix::stream_descriptor watch_;
  std::shared_ptr<const Route> route_;
  std::vector<LateReply> late_replies_;
  /// Those replies, one after another.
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
