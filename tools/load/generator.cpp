#include "tools/load/generator.hpp"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <memory>
#include <span>

#include "base/error.hpp"
#include "base/net/sockets.hpp"
#include "dns/wire/framing.hpp"

namespace rollcall::load {
namespace {

constexpr size_t max_batch = 64;
constexpr Duration patience = 2s;

Instant now() {
  return std::chrono::steady_clock::now();
}

bool is_told_to_stop() {
  sigset_t pending;
  return ::sigpending(&pending) == 0 && ::sigismember(&pending, SIGTERM) == 1;
}

/// Buffers for one recvmmsg or sendmmsg.
struct Datagrams {
  std::array<mmsghdr, max_batch> headers{};
  std::array<iovec, max_batch> vectors{};
  std::array<NativeAddress, max_batch> peers{};
  std::array<std::array<char, 1500>, max_batch> data{};

  void prepare(size_t i, size_t size, bool with_peer) {
    vectors[i] = {data[i].data(), size};
    headers[i].msg_hdr = {
        with_peer ? &peers[i] : nullptr, with_peer ? socklen_t{sizeof peers[i]} : 0, &vectors[i], 1, nullptr, 0, 0};
  }
};

struct Flight {
  const Probe* probe = nullptr;
  uint16_t id = 0;
  Instant sent;
};

struct Client {
  FileDescriptor socket;
  std::vector<Flight> flights;
  std::string unread = {};
};

class Generator {
 public:
  Generator(const Plan& plan, const std::vector<Probe>& probes)
      : plan_(plan), probes_(probes), next_probe_(plan.offset % probes.size()) {
    for (size_t i = 0; i < plan.sockets; ++i) clients_.push_back(connect(i));
  }

  Tally run() {
    const Instant start = now();
    const Instant end = start + plan_.duration;
    Instant next_sweep = start;
    for (now_ = start; sending_ || tally_.sent > tally_.right + tally_.wrong + tally_.lost; now_ = now()) {
      sending_ = sending_ && now_ < end;
      if (now_ >= next_sweep) {
        for (Client& client : clients_) sweep(client);
        next_sweep = now_ + 100ms;
        sending_ = sending_ && !is_told_to_stop();
      }
      if (plan_.rate > 0 && sending_) pace(now_ - start);

      std::array<epoll_event, max_batch> events{};
      // A paced run spins, so that the load's own wake-ups stay out of the latencies.
      const int count = ::epoll_wait(poller_.get(), events.data(), events.size(),
                                     plan_.rate == 0 ? 10
                                     : plan_.patient ? 1
                                                     : 0);
      for (const epoll_event& event : std::span(events).first(static_cast<size_t>(std::max(count, 0)))) {
        Client& client = clients_[event.data.u64];
        if (plan_.tcp) {
          read_stream(client);
        } else {
          read_datagrams(client);
        }
        if (plan_.rate == 0) fill(client, plan_.window);
      }
    }
    return std::move(tally_);
  }

 private:
  Client connect(size_t index) {
    const NativeAddress server = to_native(plan_.server);
    FileDescriptor socket(::socket(server.any.sa_family, plan_.tcp ? SOCK_STREAM : SOCK_DGRAM, 0));
    if (plan_.source) {
      const NativeAddress source = to_native({*plan_.source, 0});
      if (::bind(socket.get(), &source.any, source.size()) != 0)
        throw_errno("cannot ask from " + plan_.source->to_string());
    }
    if (::connect(socket.get(), &server.any, server.size()) != 0)
      throw_errno("cannot reach " + plan_.server.to_string());
    if (plan_.tcp) set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
    epoll_event interest{EPOLLIN, {.u64 = index}};
    ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, socket.get(), &interest);
    return {std::move(socket), std::vector<Flight>(plan_.window)};
  }

  /// CoreDNS hangs up after 128 queries. A paced run may have nothing in flight to lose, so it must fail instead.
  void reconnect(Client& client) {
    if (plan_.rate > 0) throw std::runtime_error("the server closed a connection");
    for (const Flight& flight : client.flights) tally_.lost += flight.probe != nullptr ? 1 : 0;
    client = connect(static_cast<size_t>(&client - clients_.data()));
  }

  void sweep(Client& client) {
    for (Flight& flight : client.flights) {
      if (flight.probe == nullptr || now_ - flight.sent < patience) continue;
      flight.probe = nullptr;
      ++tally_.lost;
    }
    if (plan_.rate == 0) fill(client, plan_.window);
  }

  void pace(Duration elapsed) {
    const auto due = static_cast<uint64_t>(to_seconds(elapsed) * static_cast<double>(plan_.rate));
    for (size_t tries = 0; tally_.sent < due && tries < clients_.size(); ++tries)
      fill(clients_[next_client_++ % clients_.size()], 1);
  }

  void fill(Client& client, size_t most) {
    size_t count = 0;
    stream_.clear();
    for (Flight& flight : client.flights) {
      if (!sending_ || flight.probe != nullptr || count == most) continue;
      // The slot is part of the ID, so that a slow query cannot share its ID with a later one on its socket.
      const auto slot = static_cast<size_t>(&flight - client.flights.data());
      flight = {&probes_[next_probe_], static_cast<uint16_t>((flight.id / max_batch + 1) * max_batch + slot), now_};
      ++tally_.sent;
      if (++next_probe_ == probes_.size()) next_probe_ = 0;

      const std::string& query = flight.probe->query;
      char* const packet = batch_.data[count].data();
      query.copy(packet, query.size());
      dns::store16(packet, flight.id);
      batch_.prepare(count++, query.size(), false);
      if (plan_.tcp) stream_ += dns::framed({packet, query.size()});
    }
    // What cannot be sent is counted as lost in due course.
    if (count > 0 && plan_.tcp) ::send(client.socket.get(), stream_.data(), stream_.size(), MSG_NOSIGNAL);
    if (count > 0 && !plan_.tcp)
      ::sendmmsg(client.socket.get(), batch_.headers.data(), static_cast<unsigned>(count), 0);
  }

  void read_datagrams(Client& client) {
    for (size_t i = 0; i < plan_.window; ++i) batch_.prepare(i, batch_.data[i].size(), false);
    const int count = ::recvmmsg(client.socket.get(), batch_.headers.data(), static_cast<unsigned>(plan_.window),
                                 MSG_DONTWAIT, nullptr);
    for (size_t i = 0; static_cast<int>(i) < count; ++i)
      judge(client, {batch_.data[i].data(), batch_.headers[i].msg_len});
  }

  void read_stream(Client& client) {
    const ssize_t size = ::recv(client.socket.get(), batch_.data.data(), sizeof batch_.data, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno == ECONNRESET)) return reconnect(client);
    if (size > 0) client.unread.append(batch_.data[0].data(), static_cast<size_t>(size));
    std::string_view rest = client.unread;
    while (const auto reply = dns::take_frame(rest)) judge(client, *reply);
    client.unread.erase(0, client.unread.size() - rest.size());
  }

  void judge(Client& client, std::string_view reply) {
    for (Flight& flight : client.flights) {
      if (flight.probe == nullptr || reply.size() < 2 || flight.id != dns::load16(reply.data())) continue;
      ++(plan_.echo || flight.probe->accepts(reply) ? tally_.right : tally_.wrong);
      if (plan_.rate > 0) tally_.latencies.push_back(now() - flight.sent);
      flight.probe = nullptr;
      return;
    }
  }

  const Plan& plan_;
  const std::vector<Probe>& probes_;
  FileDescriptor poller_{::epoll_create1(0)};
  std::vector<Client> clients_;
  Datagrams batch_;
  std::string stream_;
  size_t next_probe_;
  size_t next_client_ = 0;
  Instant now_;
  bool sending_ = true;
  Tally tally_;
};

}  // namespace

Tally generate_load(const Plan& plan, const std::vector<Probe>& probes) {
  if (plan.window == 0 || plan.window > max_batch) throw InputError("the window must be from 1 to 64");
  sigset_t stop;
  ::sigemptyset(&stop);
  ::sigaddset(&stop, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  return std::make_unique<Generator>(plan, probes)->run();
}

void run_echo(const SocketAddress& address, Duration duration) {
  const NativeAddress native = to_native(address);
  const FileDescriptor socket(::socket(native.any.sa_family, SOCK_DGRAM, 0));
  if (::bind(socket.get(), &native.any, native.size()) != 0) throw_errno("cannot listen on " + address.to_string());
  set_option(socket.get(), SOL_SOCKET, SO_RCVBUF, 1 << 20);
  const timeval wake_up{1, 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &wake_up, sizeof wake_up);

  const auto batch = std::make_unique<Datagrams>();
  size_t count = max_batch;
  for (const Instant end = now() + duration; now() < end;) {
    for (size_t i = 0; i < count; ++i) batch->prepare(i, batch->data[i].size(), true);
    count = static_cast<size_t>(
        std::max(0, ::recvmmsg(socket.get(), batch->headers.data(), max_batch, MSG_WAITFORONE, nullptr)));
    for (size_t i = 0; i < count; ++i) batch->vectors[i].iov_len = batch->headers[i].msg_len;
    if (count > 0) ::sendmmsg(socket.get(), batch->headers.data(), static_cast<unsigned>(count), 0);
  }
}

}  // namespace rollcall::load
