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
/// A port stays open until its last query ends. Once this many are open, the newest takes all further queries.
constexpr size_t max_ports = 32;
constexpr int port_buffer_size = 1 << 20;

struct PortCounts {
  size_t ports = 0;
  size_t queries = 0;
};

/// A connected UDP socket, and the queries that await a reply on it.
class SourcePort : public std::enable_shared_from_this<SourcePort> {
 public:
  SourcePort(EventLoop& loop, const LinkOptions& options, PortCounts& counts)
      : loop_(loop), socket_(loop.context(), connect_to(options).release()), counts_(counts) {
    ++counts_.ports;
    waiting_.reserve(queries_per_port);
  }
  SourcePort(const SourcePort&) = delete;
  SourcePort& operator=(const SourcePort&) = delete;
  ~SourcePort() { --counts_.ports; }

  size_t uses() const { return uses_; }

  Handle send(Link::Query query) {
    uint16_t id = 0;
    do {
      id = ids_.next();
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
      ++port->counts_.queries;
    }
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter() {
      --port->counts_.queries;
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
                       });
  }

  void read_replies() {
    // Some servers exceed the EDNS size that was offered. Such a reply is still usable if it arrives whole.
    std::array<char, max_message_size> buffer;
    for (size_t turn = 0; turn < 4 * queries_per_port; ++turn) {
      const ssize_t size = ::recv(socket_.native_handle(), buffer.data(), buffer.size(), 0);
      if (size < 0 && errno != EAGAIN) fail_all(errno);
      if (size >= static_cast<ssize_t>(header_size)) deliver({buffer.data(), static_cast<size_t>(size)});
      if (size < 0 || waiting_.empty()) break;
    }
    await_replies();
  }

  void deliver(std::string_view reply) {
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
  PortCounts& counts_;
  UnpredictableIds ids_;
  boost::unordered_flat_map<uint16_t, Waiter*> waiting_;
  boost::container::static_vector<uint16_t, queries_per_port> unsent_;
  size_t uses_ = 0;
  Handle failure_;
};

class UdpLink final : public Link {
 public:
  UdpLink(EventLoop& loop, LinkOptions options) : loop_(loop), options_(std::move(options)) {}

  Handle send(Query query) override {
    // With many queries outstanding, each port takes more of them, so that the port still changes at an even rate.
    const size_t quota = std::max(queries_per_port, 2 * counts_.queries / max_ports);
    if (!newest_ || (newest_->uses() >= quota && counts_.ports < max_ports)) {
      newest_ = std::make_shared<SourcePort>(loop_, options_, counts_);
      expiry_ = loop_.after(std::min(options_.expire, options_.max_age), [this] { newest_.reset(); });
    }
    (newest_->uses() > 0 ? options_.counters->reuses : options_.counters->openings).add();
    return newest_->send(std::move(query));
  }

 private:
  EventLoop& loop_;
  LinkOptions options_;
  PortCounts counts_;
  std::shared_ptr<SourcePort> newest_;
  Handle expiry_;
};

}  // namespace

std::unique_ptr<Link> make_udp_link(EventLoop& loop, LinkOptions options) {
  return std::make_unique<UdpLink>(loop, std::move(options));
}

}  // namespace rollcall::dns
