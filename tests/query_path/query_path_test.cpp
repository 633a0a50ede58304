// Counts what worker threads allocate and lock, by standing in for glibc's functions.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>

#include "base/log/log_queue.hpp"
#include "plugins/list.hpp"
#include "server/config/generation.hpp"
#include "support/catch.hpp"
#include "support/dns_client.hpp"
#include "support/scratch_folder.hpp"

namespace {

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): malloc has no other way to reach them
std::atomic<bool> counting = false;
std::atomic<int> allocations = 0;
std::atomic<int> locks = 0;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void count(std::atomic<int>& counter) {
  std::array<char, 16> thread_name{};
  if (counting && ::prctl(PR_GET_NAME, thread_name.data()) == 0 &&
      std::string_view(thread_name.data()).starts_with("dns-"))
    ++counter;
}

}  // namespace

// NOLINTBEGIN
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t size) {
  return count(allocations), __libc_malloc(size);
}
void* calloc(size_t number, size_t size) {
  return count(allocations), __libc_calloc(number, size);
}
void* realloc(void* old, size_t size) {
  return count(allocations), __libc_realloc(old, size);
}
void* aligned_alloc(size_t alignment, size_t size) {
  return count(allocations), __libc_memalign(alignment, size);
}

int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static std::atomic<void*> real = nullptr;
  if (real == nullptr) real = ::dlsym(RTLD_NEXT, "pthread_mutex_lock");
  count(locks);
  return reinterpret_cast<int (*)(pthread_mutex_t*)>(real.load())(mutex);
}
}
// NOLINTEND

using namespace rollcall;
using namespace rollcall::test;

namespace {

constexpr const char* corefile_text = R"(. {
  bind 127.0.0.1
  errors
  log {$LOGGED}
  prometheus
  acl {
    block net 192.0.2.0/24
  }
  rewrite name suffix .old .default.svc.z answer auto
  template ANY ANY blocked.test {
    rcode NXDOMAIN
  }
  hosts /dev/null {
    192.0.2.1 node
    fallthrough
  }
  cache 30
  loop
  forward . 127.0.0.1:9
  loadbalance
  kubernetes z in-addr.arpa {
    pods insecure
    manifests {$MANIFESTS}
  }
})";

std::string manifests() {
  std::string text = R"(
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: Service, metadata: {name: api, namespace: shop}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: db.default.svc.z}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: db, labels: {kubernetes.io/service-name: db}}
addressType: IPv4
ports: [{name: sql, port: 3306}]
endpoints:
)";
  for (int i = 0; i < 250; ++i) text += fmt::format("- {{hostname: db-{0}, addresses: [10.0.0.{0}]}}\n", i);
  return text;
}

struct Client {
  Client(int type, const SocketAddress& server) : tcp(type == SOCK_STREAM), socket(::socket(AF_INET, type, 0)) {
    const NativeAddress address = to_native(server);
    REQUIRE(::connect(socket.get(), &address.any, address.size()) == 0);
  }

  std::string ask(std::string query) const {
    if (tcp) query.insert(0, {'\0', static_cast<char>(query.size())});
    ::send(socket.get(), query.data(), query.size(), 0);
    std::array<uint8_t, 2> prefix{0xff, 0xff};
    if (tcp) ::recv(socket.get(), prefix.data(), prefix.size(), MSG_WAITALL);
    std::string reply(static_cast<size_t>(prefix[0] << 8 | prefix[1]), '\0');
    reply.resize(static_cast<size_t>(::recv(socket.get(), reply.data(), reply.size(), MSG_WAITALL)));
    return decode(reply).rcode;
  }

  bool tcp;
  FileDescriptor socket;
};

}  // namespace

TEST_CASE("a cluster query takes no lock and allocates nothing, from socket to socket") {
  const ScratchFolder folder;
  const auto log_format =
      GENERATE(std::optional<Log::Format>(), std::optional(Log::Format::text), std::optional(Log::Format::json));
  const bool observes = GENERATE(false, true);
  const Environment environment(Environment::Variables{{"MANIFESTS", folder.write("cluster.yaml", manifests())},
                                                       {"ROLLCALL_ISOLATE", observes ? "tenant observe" : "tenant"},
                                                       {"LOGGED", log_format ? "." : "other.test"}});
  const SocketAddress address =
      local_address(bind_socket(SOCK_STREAM, {ip("127.0.0.1"), 0}, PortSharing::exclusive).get());
  const FileDescriptor log_file(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  const LogQueue log_queue(log_file.get(), log_format.value_or(Log::Format::text));
  const Log log = log_queue.log();
  EventLoop main_loop;
  config::Process process(environment, log, 1, main_loop);
  const config::Generation generation(
      config::make_config(corefile::parse_corefile(corefile_text, "Corefile", environment), plugins::all(),
                          address.port, environment),
      process, nullptr);
  REQUIRE(generation.config().errors.empty());
  while (!generation.clusters().is_ready()) std::this_thread::yield();
  dns::SubscriptionHub hub;
  dns::Server server({}, hub, log);
  server.serve(generation.listeners());

  const std::array clients{Client(SOCK_DGRAM, address), Client(SOCK_STREAM, address)};
  const auto ask_everything = [&] {
    for (const Client& client : clients) {
      for (const char* question :
           {"db-7.db.default.svc.z A", "DB.default.svc.z A", "db.default.svc.z AAAA", "_sql._tcp.db.default.svc.z SRV",
            "web.default.svc.z A", "web.default.svc.z SRV", "alias.default.svc.z A", "7.0.0.10.in-addr.arpa PTR",
            "1-2-3-4.default.pod.z A", "z SOA", "z NS", "db-3.db.old A", "dns-version.z TXT"}) {
        CHECK(client.ask(query_for(question)) == "NOERROR");
        CHECK(client.ask(query_for(question, dns::Edns{})) == "NOERROR");
      }
      CHECK(client.ask(query_for("example.com.default.svc.z A")) == "NXDOMAIN");
      CHECK(client.ask(query_for("api.shop.svc.z A")) == (observes ? "NOERROR" : "NXDOMAIN"));
      CHECK(client.ask(query_for("example.com.svc.z A")) == "NXDOMAIN");
      CHECK(client.ask(query_for("db-999.db.default.svc.z A", dns::Edns{})) == "NXDOMAIN");
    }
  };

  ask_everything();  // Accepts the connection, and fills Asio's cache of handler memory.
  allocations = locks = 0;
  counting = true;
  for (int round = 0; round < 5; ++round) ask_everything();
  CHECK(allocations == 0);
  // A line that finds the log's thread asleep takes a lock to wake it, and how often that is depends on timing.
  if (!log_format) CHECK(locks == 0);

  // The counters do work: setting up a connection allocates, and a reload locks.
  Client(SOCK_STREAM, address).ask(query_for("z SOA"));
  server.serve(generation.listeners());
  counting = false;
  CHECK(allocations > 0);
  CHECK(locks > 0);
}
