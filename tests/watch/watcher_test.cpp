// What a real API server cannot be made to do on cue. tests/cluster has the rest.
#include "watch/kube/watcher.hpp"

#include <protozero/pbf_writer.hpp>

#include "support/catch.hpp"
#include "support/recorded_log.hpp"

using namespace rollcall;
using namespace rollcall::watch;
using namespace std::string_literals;

namespace {

std::string field(uint32_t tag, const std::string& bytes) {
  std::string message;
  protozero::pbf_writer(message).add_string(tag, bytes);
  return message;
}

std::string wrap(const std::string& message) {
  return "k8s\0"s + field(2, message);
}

/// With the one field that a Service cannot do without, its cluster IP.
std::string object(const std::string& name, const std::string& version) {
  return field(1, field(1, name) + field(6, version)) + field(2, field(3, "None"));
}

HttpResponse page(const std::string& version, const std::string& continuation, const Lines& objects) {
  std::string list = field(1, field(2, version) + field(3, continuation));
  for (const std::string& each : objects) list += field(2, each);
  return {200, "", wrap(list)};
}

std::string frame(const std::string& type, const std::string& message) {
  const std::string event = field(1, type) + field(2, field(1, wrap(message)));
  return "\0\0\0"s + static_cast<char>(event.size()) + event;
}

struct Rig : HttpClient, Observer {
  explicit Rig(const WatchSpec& spec = {Kind::namespace_object}, uint64_t seed = 1)
      : watcher(spec, *this, *this, scheduler, Random(seed), logged.log) {}

  Handle send(HttpRequest sent, Done when_done) override {
    if (request.on_data && !sent.on_data) watch_data = request.on_data;
    request = std::move(sent);
    done = std::move(when_done);
    ++requests;
    return nullptr;
  }
  void on_change(Change change) override { seen += (change.is_deletion() ? "-" : "+") + change.ref.key.name; }
  void on_batch_end() override { seen += ";"; }
  void on_health(const WatchSpec& /*spec*/, Health now) override { health = now; }

  void on_rewind(Kind /*kind*/, uint64_t version) override { seen += fmt::format("<{}", version); }
  void respond(const HttpResponse& response) { std::exchange(done, nullptr)(response); }
  void stream(const std::string& bytes) const { std::function(request.on_data)(bytes); }

  HttpRequest request;
  Done done;
  /// Feeds the watch that was open when the last list began.
  std::function<void(std::string_view)> watch_data;
  int requests = 0;
  std::string seen;
  Health health = Health::failing;
  SimulatedScheduler scheduler;
  test::RecordedLog logged;
  kube::Watcher watcher;
};

struct ListedRig : Rig {
  ListedRig() {
    respond(page("10", "", {object("a", "1"), object("b", "2"), object("c", "3")}));
    seen.clear();
  }
};

}  // namespace

TEST_CASE_METHOD(Rig, "a list counts only when its last page is in") {
  respond(page("10", "a/b=", {object("a", "1")}));
  CHECK(request.target == "/api/v1/namespaces?limit=500&continue=a%2Fb%3D");
  CHECK(seen == "+a");
  CHECK(health == Health::failing);
  respond(page("10", "", {object("b", "2")}));
  CHECK(seen == "+a+b;");
  CHECK(health == Health::live);
  CHECK_THAT(request.target, has("watch=true&allowWatchBookmarks=true") && has("resourceVersion=10"));
}

TEST_CASE_METHOD(Rig, "a page that is damaged after its continuation starts the list again") {
  respond({200, "", wrap(field(1, field(2, "10") + field(3, "more")) + "\x10\x01")});
  scheduler.advance(1s);
  CHECK(request.target == "/api/v1/namespaces?limit=500");
  CHECK(health == Health::failing);
}

TEST_CASE_METHOD(Rig, "an expired continuation starts the list again in larger pages, until those fail") {
  respond(page("10", "more", {object("a", "1")}));
  for (const auto& [status, limit] : {std::pair{410, 2000}, {410, 8000}, {504, 2000}, {429, 500}}) {
    respond({status});
    scheduler.advance(5s);
    CHECK(request.target == fmt::format("/api/v1/namespaces?limit={}", limit));
  }
  respond(page("20", "", {object("b", "2")}));
  CHECK(seen == "+a+b-a;");
}

TEST_CASE_METHOD(Rig, "a silent list is given up in 30 s, and the next allows for a slow server") {
  CHECK(request.silence_timeout == 30s);
  respond({0, std::string(HttpResponse::timed_out)});
  scheduler.advance(1s);
  CHECK(request.silence_timeout == 65s);
}

TEST_CASE_METHOD(ListedRig, "events may be split anywhere, and a cut stream resumes from the last whole one") {
  const std::string events = frame("ADDED", object("d", "11")) + frame("DELETED", object("a", "12")) +
                             frame("BOOKMARK", object("", "15")) + frame("ADDED", object("e", "16"));
  for (const char byte : events.substr(0, events.size() - 1)) stream({byte});
  CHECK(seen == "+d;-a;;");
  respond({0, "reset"});
  scheduler.advance(1s);
  CHECK_THAT(request.target, has("resourceVersion=15"));
  stream(frame("ADDED", object("e", "16")));
  CHECK(seen == "+d;-a;;+e;");
}

TEST_CASE_METHOD(ListedRig,
                 "either form of 410, or an oversized event, leads to a relist that reports only differences") {
  SECTION("as a status") {
    respond({410});
  }
  SECTION("in the stream") {
    stream(frame("ERROR", "\x30\x9a\x03"));
  }
  SECTION("oversized") {
    stream("\x7f\xff\xff\xff");
  }
  scheduler.advance(1s);
  REQUIRE(request.target == "/api/v1/namespaces?limit=500");
  CHECK(health == Health::failing);
  seen.clear();
  respond(page("30", "more", {object("a", "1"), object("b", "25")}));
  CHECK(seen.empty());
  respond(page("30", "", {object("d", "26")}));
  CHECK(seen == "+b+d-c;");
}

TEST_CASE("a relist reports Services as they come, and slices, whose endpoints move about, only together") {
  const auto [kind, early] = GENERATE(std::pair{Kind::service, "+a"}, std::pair{Kind::endpoint_slice, ""});
  Rig rig({kind});
  rig.respond(page("10", "", {object("a", "1"), object("b", "2")}));
  rig.respond({410});
  rig.scheduler.advance(1s);
  rig.seen.clear();
  rig.respond(page("30", "more", {object("a", "21")}));
  CHECK(rig.seen == early);
  rig.respond(page("30", "", {object("c", "22")}));
  CHECK(rig.seen == "+a+c-b;");
}

TEST_CASE_METHOD(ListedRig, "a 429 is waited out, and the watch resumed") {
  respond({429, "", "", 7s});
  scheduler.advance(6900ms);
  CHECK(requests == 2);
  scheduler.advance(100ms);
  CHECK(requests == 3);
  CHECK_THAT(request.target, has("resourceVersion=10"));
}

TEST_CASE_METHOD(ListedRig, "watches that fail or end at once are retried with back-off, and logged once") {
  const HttpResponse response{GENERATE(0, 200, 503), "refused"};
  for (int tick = 0; tick < 600; ++tick) {
    if (done) respond(response);
    scheduler.advance(100ms);
  }
  CHECK(requests > 15);
  CHECK(requests < 35);
  CHECK(std::count(logged.text.begin(), logged.text.end(), '\n') == 1);
}

TEST_CASE_METHOD(ListedRig, "a periodic relist heals a watch that missed events, and undoes none") {
  scheduler.advance(45min);
  watch_data(frame("MODIFIED", object("a", "20")) + frame("ADDED", object("d", "21")));
  SECTION("the watch is ahead of the list") {
    watch_data(frame("DELETED", object("b", "31")) + frame("MODIFIED", object("a", "32")) +
               frame("MODIFIED", object("a", "34")));
    seen.clear();
    respond(page("30", "", {object("a", "20"), object("b", "2"), object("d", "21"), object("e", "9")}));
    CHECK(seen == "+e-c;");
    CHECK_THAT(request.target, has("resourceVersion=30"));
    // The new watch repeats what the old one reported, and brings what that missed.
    seen.clear();
    stream(frame("DELETED", object("b", "31")) + frame("MODIFIED", object("a", "32")) +
           frame("ADDED", object("f", "33")) + frame("MODIFIED", object("a", "34")));
    CHECK(seen == "+f+a;");
  }
  SECTION("the list is ahead of the watch") {
    seen.clear();
    respond(page("30", "", {object("a", "25"), object("b", "2"), object("c", "3")}));
    CHECK(seen == "+a-d;");
    CHECK_THAT(request.target, has("resourceVersion=30"));
  }
}

TEST_CASE_METHOD(ListedRig, "a periodic relist that is refused leaves the watch running, and is tried again later") {
  scheduler.advance(45min);
  respond({429});
  watch_data(frame("ADDED", object("d", "21")));
  CHECK(seen == "+d;");
  CHECK(health == Health::live);
  const int before = requests;
  scheduler.advance(3min);
  CHECK(requests == before + 1);
}

TEST_CASE_METHOD(ListedRig, "an interrupted watch is checked by a list, which undoes a history that was lost") {
  stream(frame("ADDED", object("d", "400")));
  respond({GENERATE(0, 200)});
  scheduler.advance(1s);
  REQUIRE_THAT(request.target, has("resourceVersion=400"));
  stream("");
  scheduler.advance(2s);
  REQUIRE(request.target == "/api/v1/namespaces?limit=500");
  seen.clear();
  SECTION("the revision is lower") {
    respond(page("12", "", {object("a", "1"), object("b", "2"), object("c", "3"), object("e", "11")}));
    CHECK(seen == "<12+e-d;");
    CHECK_THAT(request.target, has("resourceVersion=12"));
  }
  SECTION("the revision has caught up, and another object has the same name and version") {
    respond(page("500", "", {object("a", "1"), object("b", "2"), object("d", "400") + field(3, "")}));
    CHECK(seen == "+d-c;");
  }
  SECTION("the list fails at first") {
    respond({503});
    const int before = requests;
    scheduler.advance(6s);
    CHECK(requests == before + 1);
  }
}

TEST_CASE_METHOD(ListedRig, "watches that run their course cause no lists, and those that are always cut cause few") {
  const bool is_cut = GENERATE(false, true);
  int lists = 0;
  for (const Instant end = scheduler.now() + 25min; scheduler.now() < end;) {
    stream("");
    scheduler.advance(is_cut ? 10s : request.stream_timeout.value_or(5s) - 5s);
    if (request.on_data) {
      respond({200});
    } else {
      ++lists;
      respond(page("10", "", {}));
    }
  }
  CHECK((is_cut ? lists > 3 && lists < 15 : lists == 0));
}
