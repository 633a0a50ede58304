#include "base/http/proxy.hpp"
#include "base/loop/simulated_scheduler.hpp"
#include "support/catch.hpp"
#include "watch/kube/request_limits.hpp"

using namespace rollcall;
using namespace rollcall::watch::kube;

namespace {

struct RecordingClient final : HttpClient {
  explicit RecordingClient(std::vector<Done>& destination) : sent(destination) {}
  Handle send(HttpRequest /*request*/, Done done) override {
    sent.push_back(std::move(done));
    return {};
  }
  std::vector<Done>& sent;
};

struct LimitRig {
  explicit LimitRig(RequestLimits limits)
      : client(limit_requests(std::make_unique<RecordingClient>(sent), limits, scheduler)) {}
  void send(const std::string& target, int count) {
    for (int i = 0; i < count; ++i) calls.push_back(client->send({.target = target}, [](const HttpResponse&) {}));
  }
  size_t sent_after(Duration span) {
    scheduler.advance(span);
    return sent.size();
  }

  SimulatedScheduler scheduler;
  std::vector<HttpClient::Done> sent;
  std::unique_ptr<HttpClient> client;
  std::vector<Handle> calls;
};

}  // namespace

TEST_CASE("requests go in a burst, and then at the rate") {
  LimitRig rig({.per_second = 2, .burst = 3});
  rig.send("/api", 10);
  CHECK(rig.sent_after(0s) == 3);
  CHECK(rig.sent_after(499ms) == 3);
  CHECK(rig.sent_after(1ms) == 4);
  CHECK(rig.sent_after(2s) == 8);
}

TEST_CASE("watches do not count as in flight, and an abandoned request frees its place") {
  LimitRig rig({.in_flight = 1});
  rig.send("/api?watch=1", 2);
  rig.send("/api", 3);
  CHECK(rig.sent_after(1min) == 3);
  rig.sent.back()({});
  CHECK(rig.sent_after(0s) == 4);
  rig.calls[3].reset();
  CHECK(rig.sent_after(0s) == 5);
}

TEST_CASE("NO_PROXY follows Go's rules") {
  const auto is_proxied = [](const char* server, const char* exceptions) {
    const Environment environment(Environment::Variables{{"https_proxy", "proxy:3128"}, {"NO_PROXY", exceptions}});
    return Proxy::from_environment(Url::parse(server), environment).has_value();
  };
  for (const char* exceptions : {"", "ample.com", ".api.example.com", "example.com:8443", "10.0.0.0/8"})
    CHECK(is_proxied("api.example.com", exceptions));
  for (const char* exceptions : {"*", "a, Example.com", ".example.com", "*.example.com", "api.example.com:443"})
    CHECK_FALSE(is_proxied("api.example.com", exceptions));
  CHECK_FALSE(is_proxied("10.1.2.3", "10.0.0.0/8"));
  CHECK_FALSE(is_proxied("127.0.0.1", ""));
  CHECK_FALSE(is_proxied("http://api.example.com", ""));
  CHECK_THROWS_WITH(Proxy::parse("ftp://me:secret@proxy"), !has("secret"));
}
