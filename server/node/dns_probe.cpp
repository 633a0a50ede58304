#include "server/node/dns_probe.hpp"

#include <array>
#include <system_error>

#include "base/error.hpp"
#include "base/net/sockets.hpp"
#include "dns/wire/bytes.hpp"
#include "dns/wire/response.hpp"
#include "dns/wire/reverse.hpp"
#include "server/node/rules.hpp"

namespace rollcall::node {
namespace {

/// After a lost query, the next one goes out this soon.
constexpr Duration probe_retry_interval = 500ms;

void connect_to(const FileDescriptor& socket, const SocketAddress& server) {
  const NativeAddress native = to_native(server);
  if (::connect(socket.get(), &native.any, native.size()) != 0) throw_errno("cannot connect to " + server.to_string());
}

/// The address from which this host reaches `server`.
Address source_for(const SocketAddress& server) {
  const FileDescriptor socket(::socket(to_native(server).any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  connect_to(socket, server);
  return local_address(socket.get()).address;
}

}  // namespace

DnsProbe::DnsProbe(const SocketAddress& server, const SocketAddress& upstream, bool via_kube_proxy, Duration interval)
    : server_(server),
      upstream_(upstream),
      via_kube_proxy_(via_kube_proxy),
      interval_(interval),
      name_(dns::reverse_name(upstream.address)) {}

void DnsProbe::poll(Instant now) {
  std::array<char, dns::classic_udp_size> buffer{};
  if (const ssize_t size = socket_ ? ::recv(socket_.get(), buffer.data(), buffer.size(), 0) : 0; size > 0) {
    const dns::ResponseSummary reply =
        dns::summarize_response({buffer.data(), static_cast<size_t>(size)}, {name_, dns::Type::ptr});
    if (!dns::is_error(reply.rcode)) {
      constexpr size_t answer_count_offset = 6;
      last_reply_ = now;
      if (dns::load16(&buffer[answer_count_offset]) > 0) last_record_ = now;
      next_query_ += interval_ - probe_retry_interval;
      socket_ = {};
    }
  }
  if (now < next_query_) return;
  next_query_ = now + probe_retry_interval;
  send();
}

/// Each query has a new source port, so that kube-proxy picks a replica anew.
void DnsProbe::send() try {
  // For one of our own addresses the kernel would choose that same address as the source, and no reply would come back.
  socket_ = bind_socket(SOCK_DGRAM, {source_for(upstream_)}, PortSharing::exclusive);
  if (via_kube_proxy_) set_option(socket_.get(), SOL_SOCKET, SO_PRIORITY, NotrackRules::bypass_priority);
  connect_to(socket_, server_);
  const std::string query = dns::make_query(0, dns::flag::recursion_desired, {name_, dns::Type::ptr}, std::nullopt);
  ::send(socket_.get(), query.data(), query.size(), 0);
} catch (const std::system_error&) {
  // A server that there is no route to has not answered, which is all that the caller asks.
  socket_ = {};
}

}  // namespace rollcall::node
