#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/container/static_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "base/error.hpp"
#include "base/net/sockets.hpp"
#include "base/random.hpp"
#include "dns/forward/link.hpp"
#include "dns/wire/bytes.hpp"
#include "dns/wire/protocol.hpp"

namespace rollcall::dns {
namespace {

/// A forger must guess the source port as well as the ID, so a port serves only a few queries.
constexpr size_t queries_per_port = 16;
constexpr int batches_per_port_turn = 4;
constexpr int port_buffer_size = 1 << 20;

/// What the source ports of one link share.
struct PortGroup {
  size_t ports = 0;
  size_t queries = 0;
  UnpredictableIds ids;
};

/// The buffers into which all the source ports of one event loop read.
class ReplyBuffers final : public boost::asio::execution_context::service {
 public:
  using key_type = ReplyBuffers;
  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): Asio identifies a service by this address
  static inline boost::asio::execution_context::id id;

  explicit ReplyBuffers(boost::asio::execution_context& context) : service(context) {
    for (size_t i = 0; i < headers_.size(); ++i) {
      data_[i] = {(*buffers_)[i].data(), max_message_size};
      headers_[i].msg_hdr = {nullptr, 0, &data_[i], 1, nullptr, 0, 0};
    }
  }

  /// Returns the number of replies, or -1 with `errno` set.
  int read_from(int socket) { return ::recvmmsg(socket, headers_.data(), queries_per_port, MSG_DONTWAIT, nullptr); }
  std::string_view reply(size_t index) const { return {(*buffers_)[index].data(), headers_[index].msg_len}; }

 private:
  /// Some servers exceed the EDNS size that was offered, and such a reply is still usable if it arrives whole. Unused
  /// pages cost no memory. The padding keeps the buffers' starts in different CPU cache sets.
  using Buffers = std::array<std::array<char, max_message_size + 257>, queries_per_port>;

  void shutdown() override {}

  std::unique_ptr<Buffers> buffers_ = std::make_unique_for_overwrite<Buffers>();
  std::array<iovec, queries_per_port> data_{};
  std::array<mmsghdr, queries_per_port> headers_{};
};

/// A connected UDP socket, and the queries that await a reply on it.
class SourcePort : public std::enable_shared_from_this<SourcePort> {
 public:
  SourcePort(EventLoop& loop, const LinkOptions& options, PortGroup& group)
      : loop_(loop), socket_(loop.context(), connect_to(options).release()), group_(group) {
    ++group_.ports;
    waiting_.reserve(queries_per_port);
  }
  SourcePort(const SourcePort&) = delete;
  SourcePort& operator=(const SourcePort&) = delete;
  ~SourcePort() { --group_.ports; }

  size_t uses() const { return uses_; }

  Handle send(Link::Query query) {
    uint16_t id = 0;
    do {
      id = group_.ids.next();
    } while (waiting_.contains(id));
    store16(query.message.data(), id);
    if (uses_++ == 0) await_replies();
    if (uses_ == 2 * queries_per_port) set_option(socket_.native_handle(), SOL_SOCKET, SO_RCVBUF, port_buffer_size);

    auto waiter = std::make_shared<Waiter>(shared_from_this(), id, std::move(query));
    waiting_.emplace(id, waiter.get());
    unsent_.push_back(id);
    if (unsent_.size() == unsent_.capacity()) flush();
    if (unsent_.size() == 1) flush_soon();
    return waiter;
  }

 private:
  struct Waiter : std::enable_shared_from_this<Waiter> {
    Waiter(std::shared_ptr<SourcePort> on, uint16_t query_id, Link::Query sent)
        : port(std::move(on)), id(query_id), query(std::move(sent)) {
      ++port->group_.queries;
    }
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter() {
      --port->group_.queries;
      port->waiting_.erase(id);
    }

    std::shared_ptr<SourcePort> port;
    uint16_t id;
    Link::Query query;
  };

  static FileDescriptor connect_to(const LinkOptions& options) {
    const NativeAddress server = to_native(options.server);
    FileDescriptor socket(::socket(server.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (const NativeAddress source = to_native({options.source.value_or(Address()), 0});
        socket && options.source && ::bind(socket.get(), &source.any, source.size()) != 0)
      throw_errno("cannot use the source address");
    if (!socket || ::connect(socket.get(), &server.any, server.size()) != 0) throw_errno("cannot open a socket");
    return socket;
  }

  /// Sends on a later turn of the event loop, so that queries that arrive together take one system call.
  void flush_soon() {
    boost::asio::post(loop_.context(), [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->flush();
    });
  }

  void flush() {
    boost::container::static_vector<iovec, queries_per_port> data;
    boost::container::static_vector<mmsghdr, queries_per_port> messages;
    for (const uint16_t id : unsent_) {
      Link::Query* const query = find_query(id);
      if (query == nullptr) continue;
      data.push_back({query->message.data(), query->message.size()});
      messages.push_back({{nullptr, 0, &data.back(), 1, nullptr, 0, 0}, 0});
    }
    unsent_.clear();
    for (size_t done = 0; done < messages.size();) {
      const int sent =
          ::sendmmsg(socket_.native_handle(), &messages[done], static_cast<unsigned>(messages.size() - done), 0);
      if (sent < 0) {
        // The kernel may report an earlier datagram's ICMP error here, and it reports that error only once.
        failure_ = loop_.after(0s, [this, cause = errno] { shared_from_this()->fail_all(cause); });
        return;
      }
      done += static_cast<size_t>(sent);
    }
  }

  /// Returns null if the query has ended.
  Link::Query* find_query(uint16_t id) const {
    const auto found = waiting_.find(id);
    return found != waiting_.end() ? &found->second->query : nullptr;
  }

  void await_replies() {
    socket_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                       [weak = weak_from_this()](boost::system::error_code) {
                         if (const auto self = weak.lock()) self->read_replies();
                         // The port has closed by now if those were its last replies.
                         if (const auto self = weak.lock()) self->await_replies();
                       });
  }

  void read_replies() {
    auto& buffers =
        boost::asio::use_service<ReplyBuffers>(static_cast<boost::asio::execution_context&>(loop_.context()));
    for (int batch = 0; batch < batches_per_port_turn; ++batch) {
      const int count = buffers.read_from(socket_.native_handle());
      if (count < 0 && errno != EAGAIN) fail_all(errno);
      for (int i = 0; i < count; ++i) deliver(buffers.reply(static_cast<size_t>(i)));
      if (count < static_cast<int>(queries_per_port) || waiting_.empty()) break;
    }
  }

  void deliver(std::string_view reply) {
    if (reply.size() < header_size) return;
    if (const auto found = waiting_.find(load16(reply.data())); found != waiting_.end())
      found->second->shared_from_this()->query.on_reply(reply);
  }

  void fail_all(int error) {
    const std::string cause = std::generic_category().message(error);
    // A callback may start and end queries, so iterate over a copy.
    std::vector<std::weak_ptr<Waiter>> failed;
    for (const auto& [id, waiter] : waiting_) failed.push_back(waiter->weak_from_this());
    for (const auto& weak : failed) {
      if (const auto waiter = weak.lock()) waiter->query.on_error(cause);
    }
  }

  EventLoop& loop_;
  boost::asio::posix::stream_descriptor socket_;
  PortGroup& group_;
  boost::unordered_flat_map<uint16_t, Waiter*> waiting_;
  boost::container::static_vector<uint16_t, queries_per_port> unsent_;
  size_t uses_ = 0;
  Handle failure_;
};

class UdpLink final : public Link {
 public:
  UdpLink(EventLoop& loop, LinkOptions options, size_t max_ports)
      : loop_(loop), options_(std::move(options)), max_ports_(max_ports) {}

  Handle send(Query query) override {
    // With many queries outstanding, each port takes more of them, so that the port still changes at an even rate.
    const size_t quota = std::max(queries_per_port, 2 * group_.queries / max_ports_);
    if (!newest_ || (newest_->uses() >= quota && group_.ports < max_ports_)) {
      newest_ = std::make_shared<SourcePort>(loop_, options_, group_);
      expiry_ = loop_.after(std::min(options_.expire, options_.max_age), [this] { newest_.reset(); });
    }
    (newest_->uses() > 0 ? options_.counters->reuses : options_.counters->openings).add_from_any_thread();
    return newest_->send(std::move(query));
  }

 private:
  EventLoop& loop_;
  LinkOptions options_;
  size_t max_ports_;
  PortGroup group_;
  std::shared_ptr<SourcePort> newest_;
  Handle expiry_;
};

}  // namespace

std::unique_ptr<Link> make_udp_link(EventLoop& loop, LinkOptions options, size_t max_ports) {
  return std::make_unique<UdpLink>(loop, std::move(options), max_ports);
}

}  // namespace rollcall::dns
