#include "dns/server/server.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <future>
#include <set>
#include <tuple>
#include <utility>

#include "dns/forward/worker_links.hpp"
#include "dns/server/tls_endpoint.hpp"
#include "dns/server/udp_server.hpp"

namespace rollcall::dns {
namespace {

struct Sockets {
  FileDescriptor udp;
  FileDescriptor tcp;

  Sockets(const SocketAddress& address, const Router& router, PortSharing sharing)
      : udp(router.tls ? FileDescriptor() : bind_socket(SOCK_DGRAM, address, sharing)),
        tcp(bind_socket(SOCK_STREAM, address, sharing)) {}
};

/// Returns whether the sockets and connections of one router can be kept when a reload switches to the other.
bool are_served_alike(const Router& a, const Router& b) {
  return a.tls && b.tls ? a.tls->client_policy == b.tls->client_policy : a.tls == b.tls;
}

size_t descriptor_limit() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return descriptors.rlim_cur;
}

using NewSockets = std::map<SocketAddress, Sockets>;

}  // namespace

class Server::Worker {
 public:
  Worker(size_t index, const ServerOptions& options, SubscriptionHub& hub, const Log& log)
      : links_(loop_, options.workers),
        responder_({index, loop_, Random::seeded_by_system(), &links_}, log),
        udp_(loop_, responder_),
        subscriptions_(loop_, responder_, hub, options.workers, options.tcp.unsent_bytes),
        tcp_(loop_, responder_, options.tcp, &subscriptions_) {
    loop_.start("dns-" + std::to_string(index));
  }
  ~Worker() { stop(); }

  void serve(const Listeners& listeners, NewSockets& fresh, const std::set<Address>& own_addresses) {
    loop_.call([&] {
      responder_.pod_traffic().set_own_addresses(own_addresses);
      for (auto& [address, binding] : bindings_) {
        binding.route->router =
            listeners.contains(address) && !fresh.contains(address) ? listeners.at(address) : nullptr;
      }
      subscriptions_.invalidate(Invalidation::total(), loop_.now());
      std::erase_if(bindings_, [](const auto& entry) { return !entry.second.route->router; });
      for (auto& [address, sockets] : fresh) {
        const auto route = std::make_shared<Route>(Route{listeners.at(address)});
        bindings_[address] = {route, sockets.udp ? udp_.listen(std::move(sockets.udp), route) : nullptr,
                              tcp_.listen(std::move(sockets.tcp), route)};
      }
    });
  }

  void step_aside() {
    loop_.call([&] {
      for (auto& [address, binding] : bindings_) {
        if (binding.udp) binding.udp->step_aside();
        binding.tcp->step_aside();
      }
    });
  }

  void invalidate(std::shared_ptr<const Invalidation> invalidation) {
    loop_.post([this, invalidation = std::move(invalidation), now = loop_.now()] {
      subscriptions_.invalidate(*invalidation, now);
    });
  }

  bool is_busy() {
    bool busy = false;
    loop_.call([&] { busy = responder_.waiting() > 0 || tcp_.unsent_bytes() > 0; });
    return busy;
  }

  /// Returns how many earlier pings are unanswered.
  int ping() {
    const int missed = unanswered_pings_++;
    if (missed == 0) loop_.post([this] { unanswered_pings_ = 0; });
    return missed;
  }

  std::future<std::vector<TrafficSample::Entry>> read_traffic() {
    const auto promise = std::make_shared<std::promise<std::vector<TrafficSample::Entry>>>();
    auto future = promise->get_future();
    loop_.post([this, promise] {
      std::vector<TrafficSample::Entry> entries;
      responder_.traffic().read(loop_.now(), entries);
      promise->set_value(std::move(entries));
    });
    return future;
  }

  void answer_as(std::shared_ptr<const Router> router, const Address& client, std::string packet, OnAnswer done) {
    loop_.post([this, router = std::move(router), client, packet = std::move(packet), done = std::move(done)] {
      const auto hidden = std::make_shared<std::string>();
      const Arrival arrival{.client = SocketAddress{client, 0},
                            .transport = Transport::tcp,
                            .time = loop_.now(),
                            .hidden_service = hidden.get()};
      bool is_waiting = false;
      std::string reply(max_message_size, '\0');
      reply.resize(responder_.respond(router, packet, arrival, reply, [&]() -> Responder::Deliver {
        is_waiting = true;
        return [hidden, done](std::string_view late) { done(late, *hidden); };
      }));
      if (!is_waiting) done(reply, *hidden);
    });
  }

  void stop() { loop_.stop(); }
  Instant last_pod_query() { return responder_.pod_traffic().last_query(); }
  size_t tcp_connections() const { return tcp_.connections(); }
  const ResponderCounters& counters() const { return responder_.counters(); }

 private:
  struct Binding {
    std::shared_ptr<Route> route;
    std::shared_ptr<Listener> udp;
    std::shared_ptr<Listener> tcp;
  };

  EventLoop loop_{EventLoop::Locking::off};
  WorkerLinks links_;
  Responder responder_;
  UdpServer udp_;
  SubscriptionServer subscriptions_;
  TcpServer tcp_;
  std::map<SocketAddress, Binding> bindings_;
  std::atomic<int> unanswered_pings_{0};
};

ServerOptions ServerOptions::for_workers(size_t workers, PortSharing sharing) {
  // This allows one connection from each node of the largest supported cluster, with room to spare. Each costs about 5
  // KiB.
  constexpr size_t max_connections = 6144;
  constexpr size_t max_unsent_bytes = 16 << 20;
  // OpenSSL uses tens of KiB for each connection, and a client can raise that to 170 KiB during the handshake.
  constexpr size_t max_tls_connections = 2048;
  constexpr size_t max_handshakes = 256;
  // Clients get half of the file descriptors and subscribers a quarter. The rest stay free for upstreams, watches and
  // probes.
  const size_t connections = std::min<size_t>(max_connections, descriptor_limit() / 2);
  return {workers,
          sharing,
          {.connections = std::max<size_t>(connections / workers, 8),
           .tls_connections = std::max<size_t>(max_tls_connections / workers, 8),
           .handshakes = std::max<size_t>(max_handshakes / workers, 8),
           .unsent_bytes = std::max<size_t>(max_unsent_bytes / workers, 256 << 10)}};
}

size_t subscriber_capacity() {
  return std::min(SubscriptionHub::max_subscribers, descriptor_limit() / 4);
}

Server::Server(const ServerOptions& options, SubscriptionHub& hub, const Log& log) : options_(options), hub_(hub) {
  for (size_t i = 0; i < options.workers; ++i) workers_.push_back(std::make_unique<Worker>(i, options, hub, log));
  hub_.set_sink([this](const std::shared_ptr<const Invalidation>& invalidation) {
    for (const auto& worker : workers_) worker->invalidate(invalidation);
  });
}

Server::~Server() {
  hub_.set_sink(nullptr);
  // Workers pass upstream results to one another, so all must stop before any is destroyed.
  for (const auto& worker : workers_) worker->stop();
}

void Server::serve(const Listeners& listeners) {
  std::vector<NewSockets> fresh(workers_.size());
  for (const auto& [address, router] : listeners) {
    const bool is_ours = current_.contains(address);
    if (is_ours && are_served_alike(*current_.at(address), *router)) continue;
    // The workers use SO_REUSEPORT, so they would silently share the port with another server that does. A trial bind
    // without that option detects it.
    if (options_.sharing == PortSharing::exclusive && !is_ours)
      const Sockets probe(address, *router, PortSharing::exclusive);
    for (NewSockets& sockets : fresh) sockets.try_emplace(address, address, *router, PortSharing::shared);
  }
  std::set<Address> own_addresses;
  for (const InterfaceAddress& local : interface_addresses()) own_addresses.insert(local.address);
  for (size_t i = 0; i < workers_.size(); ++i) workers_[i]->serve(listeners, fresh[i], own_addresses);
  for (auto& [address, router] : std::exchange(current_, listeners)) replaced_.add(std::move(router));
}

bool Server::free_replaced_routers() {
  replaced_.sweep();
  return !replaced_.empty();
}

int Server::ping_workers() {
  int most_missed = 0;
  for (const auto& worker : workers_) most_missed = std::max(most_missed, worker->ping());
  return most_missed;
}

void Server::step_aside() {
  for (const auto& worker : workers_) worker->step_aside();
}

void Server::stop(Duration timeout) {
  serve({});
  constexpr Duration pause = 5ms;
  for (const auto& worker : workers_) {
    for (; timeout > 0s && worker->is_busy(); timeout -= pause) std::this_thread::sleep_for(pause);
    worker->stop();
  }
}

std::vector<TrafficSample::Entry> Server::read_traffic() {
  std::vector<TrafficSample::Entry> entries;
  for (const auto& worker : workers_) {
    auto pending = worker->read_traffic();
    if (pending.wait_for(500ms) == std::future_status::ready)
      std::ranges::move(pending.get(), std::back_inserter(entries));
  }
  return entries;
}

std::optional<Instant> Server::last_pod_query() const {
  Instant last = Instant::min();
  for (const auto& worker : workers_) last = std::max(last, worker->last_pod_query());
  return last == Instant::min() ? std::nullopt : std::optional(last);
}

void Server::answer_as(const Address& client, std::string packet, OnAnswer done) {
  const auto suits_a_pod = [&](const Listeners::value_type& listener) {
    const auto& [address, router] = listener;
    return std::tuple(!router->tls, !address.address.is_loopback(), address.port == 53,
                      address.address.is_v4() == client.is_v4());
  };
  const auto listener = std::ranges::max_element(current_, {}, suits_a_pod);
  if (listener == current_.end()) return done("", "");
  workers_.front()->answer_as(listener->second, client, std::move(packet), std::move(done));
}

size_t Server::tcp_connections() const {
  size_t count = 0;
  for (const auto& worker : workers_) count += worker->tcp_connections();
  return count;
}

std::vector<const ResponderCounters*> Server::counters() const {
  std::vector<const ResponderCounters*> result;
  result.reserve(workers_.size());
  for (const auto& worker : workers_) result.push_back(&worker->counters());
  return result;
}

}  // namespace rollcall::dns
