#include "base/net/resolver.hpp"

// c-ares 1.18 has none of the functions that replace those which 1.28 deprecates.
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <resolv.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <set>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "base/net/sockets.hpp"
#include "base/text.hpp"

namespace rollcall {
namespace {

/// The second try waits twice as long, so an unresponsive server costs 3 s.
constexpr int first_try_milliseconds = 1000;
constexpr int tries_per_server = 2;
constexpr int edns_size = 1232;
constexpr int class_in = 1;

/// A c-ares channel whose sockets and timeouts an event loop drives.
class Channel {
 public:
  /// Throws if c-ares cannot be set up.
  Channel(EventLoop& loop, const std::vector<SocketAddress>& servers, int flags = 0) : loop_(loop) {
    std::string dns_only = "b";
    ares_options options{};
    options.timeout = first_try_milliseconds;
    options.tries = tries_per_server;
    options.flags = flags;
    options.ednspsz = edns_size;
    options.lookups = dns_only.data();
    options.sock_state_cb = [](void* self, ares_socket_t socket, int reads, int writes) {
      static_cast<Channel*>(self)->watch(socket, reads != 0, writes != 0);
    };
    options.sock_state_cb_data = this;
    const int given = ARES_OPT_FLAGS | ARES_OPT_EDNSPSZ | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB;
    ares_channel channel = nullptr;
    check(ares_init_options(&channel, &options, servers.empty() ? given : given | ARES_OPT_LOOKUPS));
    channel_.reset(channel);

    std::vector<std::string> texts;
    for (const SocketAddress& server : servers) texts.push_back(server.to_string());
    if (!texts.empty()) check(ares_set_servers_ports_csv(channel, join(texts, ",").c_str()));
  }

  ares_channel get() const { return channel_.get(); }

  /// Must be called after each call into c-ares.
  void await_events() {
    for (const auto& [number, socket] : sockets_) {
      await(socket, Direction::wait_read, &Socket::read);
      await(socket, Direction::wait_write, &Socket::write);
    }
    timeval left{};
    if (ares_timeout(get(), nullptr, &left) == nullptr) return timer_.reset();
    timer_ =
        loop_.after(1s * left.tv_sec + 1us * left.tv_usec + 1ms, [this] { process(ARES_SOCKET_BAD, ARES_SOCKET_BAD); });
  }

 private:
  using Direction = boost::asio::posix::descriptor_base::wait_type;

  struct Interest {
    bool is_wanted = false;
    bool is_awaited = false;
  };

  /// Wraps a file descriptor that c-ares owns. Descriptor numbers are reused, so a pending wait is tied to this object
  /// rather than to the number.
  struct Socket {
    Socket(EventLoop& loop, int number) : descriptor(loop.context(), number) {}
    ~Socket() { descriptor.release(); }

    boost::asio::posix::stream_descriptor descriptor;
    Interest read;
    Interest write;
  };

  static void check(int status) {
    if (status != ARES_SUCCESS) throw std::runtime_error(ares_strerror(status));
  }

  void watch(int number, bool reads, bool writes) {
    if (!reads && !writes) {
      sockets_.erase(number);
      return;
    }
    std::shared_ptr<Socket>& socket = sockets_[number];
    if (!socket) socket = std::make_shared<Socket>(loop_, number);
    socket->read.is_wanted = reads;
    socket->write.is_wanted = writes;
  }

  void await(const std::shared_ptr<Socket>& socket, Direction direction, Interest Socket::*which) {
    Interest& interest = (*socket).*which;
    if (!interest.is_wanted || std::exchange(interest.is_awaited, true)) return;
    socket->descriptor.async_wait(direction, [this, &interest, direction, weak = std::weak_ptr(socket),
                                              number = socket->descriptor.native_handle()](boost::system::error_code) {
      if (weak.expired()) return;
      interest.is_awaited = false;
      const bool reads = direction == Direction::wait_read;
      process(reads ? number : ARES_SOCKET_BAD, reads ? ARES_SOCKET_BAD : number);
    });
  }

  void process(int readable, int writable) {
    ares_process_fd(get(), readable, writable);
    await_events();
  }

  EventLoop& loop_;
  std::map<int, std::shared_ptr<Socket>> sockets_;
  Handle timer_;
  /// This is the last member because its destructor calls watch().
  std::unique_ptr<std::remove_pointer_t<ares_channel>, void (*)(ares_channel)> channel_{nullptr, ares_destroy};
};

/// One call into c-ares. Its result is delivered from the loop, since c-ares must not be re-entered from a callback.
template <typename Result>
struct Call {
  Call(EventLoop& on, std::function<void(Result)> then) : loop(on), done(std::move(then)) {}

  EventLoop& loop;
  std::function<void(Result)> done;
  Handle delivery = {};
  std::optional<Channel> channel = {};

  void finish(Result result) {
    delivery = loop.after(0s, [done = std::move(done), result = std::move(result)] { done(result); });
  }
};

template <typename Result, typename Start>
Handle start_call(EventLoop& loop, const std::vector<SocketAddress>& servers, int flags,
                  std::function<void(Result)> done, const Start& start) {
  auto call = std::make_shared<Call<Result>>(loop, std::move(done));
  try {
    start(call->channel.emplace(loop, servers, flags).get(), call.get());
    call->channel->await_events();
  } catch (const std::exception& error) {
    call->finish({.failure = error.what()});
  }
  return call;
}

ResolvedHost host_failure(int status) {
  return {.failure = ares_strerror(status), .is_absent = status == ARES_ENODATA || status == ARES_ENOTFOUND};
}

ResolvedHost read_addresses(const ares_addrinfo& found) {
  std::set<Address> addresses;
  int ttl = INT32_MAX;
  for (const ares_addrinfo_cname* alias = found.cnames; alias != nullptr; alias = alias->next)
    ttl = std::min(ttl, alias->ttl);
  for (const ares_addrinfo_node* node = found.nodes; node != nullptr; node = node->ai_next) {
    NativeAddress native{};
    std::memcpy(&native, node->ai_addr, node->ai_addrlen);
    addresses.insert(from_native(native).address);
    ttl = std::min(ttl, node->ai_ttl);
  }
  if (addresses.empty()) return host_failure(ARES_ENODATA);
  std::string name = found.name != nullptr ? found.name : "";
  if (!name.empty() && !name.ends_with('.')) name += '.';
  return {.addresses = {addresses.begin(), addresses.end()}, .ttl = 1s * ttl, .full_name = std::move(name)};
}

void on_addresses(void* call, int status, int /*timeouts*/, ares_addrinfo* found) {
  const std::unique_ptr<ares_addrinfo, void (*)(ares_addrinfo*)> owner(found, ares_freeaddrinfo);
  if (status == ARES_EDESTRUCTION) return;
  static_cast<Call<ResolvedHost>*>(call)->finish(status == ARES_SUCCESS ? read_addresses(*found)
                                                                        : host_failure(status));
}

void on_message(void* call, int status, int /*timeouts*/, unsigned char* message, int size) {
  if (status == ARES_EDESTRUCTION) return;
  static_cast<Call<QueryResult>*>(call)->finish(message != nullptr ? QueryResult{{message, message + size}}
                                                                   : QueryResult{.failure = ares_strerror(status)});
}

/// Runs a temporary event loop until the call that `start` makes has completed.
template <typename Result, typename Start>
Result run_call(const Start& start) {
  EventLoop loop;
  Result result;
  const Handle call = start(loop, std::function<void(Result)>([&](Result given) {
                              result = std::move(given);
                              loop.stop();
                            }));
  loop.run();
  return result;
}

}  // namespace

Handle resolve_host(EventLoop& loop, const std::string& name, const std::vector<SocketAddress>& servers,
                    std::function<void(ResolvedHost)> done, AddressFamily family) {
  if (const auto address = Address::parse(name))
    return loop.after(0s, std::bind_front(std::move(done), ResolvedHost{{*address}, 24h}));
  return start_call(loop, servers, 0, std::move(done), [&](ares_channel channel, Call<ResolvedHost>* call) {
    const std::string asked = servers.empty() || name.ends_with('.') ? name : name + ".";
    const int wanted = family == AddressFamily::v4 ? AF_INET : family == AddressFamily::v6 ? AF_INET6 : AF_UNSPEC;
    const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NOSORT, .ai_family = wanted};
    ares_getaddrinfo(channel, asked.c_str(), nullptr, &hints, on_addresses, call);
  });
}

ResolvedHost resolve_host_blocking(const std::string& name) {
  return run_call<ResolvedHost>(
      [&](EventLoop& loop, auto done) { return resolve_host(loop, name, {}, std::move(done)); });
}

QueryResult query_blocking(const std::string& name, uint16_t type, const std::vector<SocketAddress>& servers) {
  const auto ask = [&](int flags) {
    return run_call<QueryResult>([&](EventLoop& loop, auto done) {
      return start_call(loop, servers, ARES_FLAG_EDNS | flags, std::move(done),
                        [&](ares_channel channel, Call<QueryResult>* call) {
                          ares_query(channel, name.c_str(), class_in, type, on_message, call);
                        });
    });
  };
  // When a server answers SERVFAIL or REFUSED, c-ares tries the next one, and finally returns no reply at all. To get
  // that reply, we ask again with ARES_FLAG_NOCHECKRESP.
  QueryResult result = ask(0);
  return result.message.empty() && result.failure != ares_strerror(ARES_ETIMEOUT) ? ask(ARES_FLAG_NOCHECKRESP) : result;
}

std::vector<QueryResult> query_all_blocking(const std::vector<std::string>& names, uint16_t type,
                                            const std::vector<SocketAddress>& servers) {
  if (names.empty()) return {};
  EventLoop loop;
  std::vector<QueryResult> results(names.size());
  size_t pending = names.size();
  std::deque<Call<QueryResult>> calls;
  Channel channel(loop, servers, ARES_FLAG_EDNS);
  for (size_t i = 0; i < names.size(); ++i) {
    calls.emplace_back(loop, [&, i](QueryResult result) {
      results[i] = std::move(result);
      if (--pending == 0) loop.stop();
    });
    ares_query(channel.get(), names[i].c_str(), class_in, type, on_message, &calls.back());
  }
  channel.await_events();
  loop.run();
  return results;
}

std::vector<std::string> search_domains() {
  // c-ares 1.34 does not expose the search list that it has read, so we ask libc.
  struct __res_state state {};
  if (res_ninit(&state) != 0) throw std::runtime_error("cannot read /etc/resolv.conf");
  std::vector<std::string> domains(std::begin(state.dnsrch), std::ranges::find(state.dnsrch, nullptr));
  res_nclose(&state);
  return domains;
}

}  // namespace rollcall
