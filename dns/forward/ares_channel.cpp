#include "dns/forward/ares_channel.hpp"

#define CARES_NO_DEPRECATED
#include <ares.h>

#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "dns/wire/bytes.hpp"

namespace rollcall::dns {

namespace asio = boost::asio;

struct AresChannel::Request {
  AresChannel* channel;
  Link::Done done;
  std::list<std::shared_ptr<Request>>::iterator place = {};
  std::optional<UpstreamResult> result = {};
};

/// Identified by object, since descriptor numbers are reused at once.
struct AresChannel::Socket {
  asio::posix::stream_descriptor descriptor;
  std::array<bool, 2> wanted = {};
  std::array<bool, 2> waiting = {};
};

AresChannel::AresChannel(EventLoop& loop, const SocketAddress& server, Transport transport) : loop_(loop) {
  std::string lookups = "b";
  std::string no_resolv_conf = "/dev/null";
  ares_options options{};
  int mask = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_EDNSPSZ | ARES_OPT_SOCK_STATE_CB |
             ARES_OPT_LOOKUPS | ARES_OPT_RESOLVCONF;
  // SERVFAIL and REFUSED are answers to pass on. Without the EDNS flag, 1.18 cuts replies at 512 bytes.
  options.flags = ARES_FLAG_NOCHECKRESP | ARES_FLAG_EDNS;
  if (transport == Transport::tcp) options.flags |= ARES_FLAG_USEVC | ARES_FLAG_STAYOPEN;
  options.ednspsz = max_udp_size;
  options.lookups = lookups.data();
  options.resolvconf_path = no_resolv_conf.data();
  // Our caller keeps the time. Since 1.32 c-ares shortens this to as little as 250 ms once a server has been quick, so
  // it gets enough tries to outlast the caller all the same.
  options.timeout = 5000;
  options.tries = ARES_VERSION >= 0x012000 ? 6 : 1;
#ifdef ARES_OPT_QUERY_CACHE
  mask |= ARES_OPT_QUERY_CACHE;  // With a TTL of 0, which turns it off. Its key ignores DO.
#endif
  options.sock_state_cb_data = this;
  options.sock_state_cb = [](void* self, ares_socket_t descriptor, int readable, int writable) {
    static_cast<AresChannel*>(self)->on_socket_state(descriptor, readable != 0, writable != 0);
  };

  int status = ares_init_options(&channel_, &options, mask);
  if (status == ARES_SUCCESS) status = ares_set_servers_ports_csv(channel_, server.to_string().c_str());
  if (status == ARES_SUCCESS) return;
  if (channel_ != nullptr) ares_destroy(channel_);
  throw std::runtime_error(std::string("c-ares: ") + ares_strerror(status));
}

AresChannel::~AresChannel() {
  ares_destroy(channel_);
}

Handle AresChannel::ask(const std::string& query, Link::Done done) {
  const auto request = std::make_shared<Request>(Request{this, std::move(done)});
  request->place = pending_.insert(pending_.end(), request);
  ++queries_on_this_port_;
  // The buffer's type is `auto*` because it is const in 1.34.7 alone.
  ares_send(
      channel_, reinterpret_cast<const unsigned char*>(query.data()), static_cast<int>(query.size()),
      [](void* context, int status, int /*timeouts*/, auto* reply, int size) {
        auto& answered = *static_cast<Request*>(context);
        const size_t length = reply == nullptr ? 0 : static_cast<size_t>(size);
        answered.channel->on_answer(answered, status, {reinterpret_cast<const char*>(reply), length});
      },
      request.get());
  arm_timer();

  return {request.get(), [self = shared_from_this(), request](void*) {
            request->done = nullptr;
            if (!request->result) self->spoiled_ = true;  // c-ares cannot cancel a single query.
          }};
}

void AresChannel::on_answer(Request& request, int status, std::string_view reply) {
  // This runs inside c-ares, which is not safe to re-enter. The caller hears of it in process().
  request.result =
      UpstreamResult{std::string(reply), Rcode::server_failure, reply.empty() ? ares_strerror(status) : ""};
  // After one FORMERR, 1.18 turns EDNS off for the whole channel. A reply without OPT is the only sign.
  if (reply.size() < header_size || load16(&reply[10]) == 0) spoiled_ = true;
  finished_.push_back(*request.place);
  pending_.erase(request.place);
  if (pending_.empty()) queries_on_this_port_ = 0;
}

void AresChannel::on_socket_state(int descriptor, bool readable, bool writable) {
  if (!readable && !writable) {
    // c-ares does the closing.
    if (const auto entry = sockets_.extract(descriptor)) entry.mapped()->descriptor.release();
    return;
  }
  auto& socket = sockets_[descriptor];
  if (!socket) socket = std::make_shared<Socket>(Socket{{loop_.context(), descriptor}});
  socket->wanted = {readable, writable};
  await(socket);
}

void AresChannel::await(const std::shared_ptr<Socket>& socket) {
  for (const size_t direction : {0U, 1U}) {
    if (!socket->wanted[direction] || std::exchange(socket->waiting[direction], true)) continue;
    const auto event =
        direction == 0 ? asio::posix::descriptor_base::wait_read : asio::posix::descriptor_base::wait_write;
    socket->descriptor.async_wait(event, [this, weak = std::weak_ptr(socket), direction](boost::system::error_code) {
      const auto ready = weak.lock();
      if (!ready) return;
      const auto self = shared_from_this();
      ready->waiting[direction] = false;
      const int number = ready->descriptor.native_handle();
      process(direction == 0 ? number : ARES_SOCKET_BAD, direction == 0 ? ARES_SOCKET_BAD : number);
      if (ready->descriptor.is_open()) await(ready);
    });
  }
}

void AresChannel::process(int readable, int writable) {
  ares_process_fd(channel_, readable, writable);
  for (const auto& request : std::exchange(finished_, {})) {
    if (const auto done = std::exchange(request->done, nullptr)) done(std::move(*request->result));
  }
  arm_timer();
}

void AresChannel::arm_timer() {
  // A query can fail inside ares_send, and is then reported on the next turn.
  timeval wait{};
  if (finished_.empty() && (timer_ || ares_timeout(channel_, nullptr, &wait) == nullptr)) return;
  timer_ = loop_.after(1s * wait.tv_sec + 1us * wait.tv_usec, [this] {
    const auto self = shared_from_this();
    timer_.reset();
    process(ARES_SOCKET_BAD, ARES_SOCKET_BAD);
  });
}

}  // namespace rollcall::dns
