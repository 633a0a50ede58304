// A large Service is updated in part. Whatever happens to it, the result must be that of drafting it whole.
#include <deque>

#include "support/catch.hpp"
#include "support/zone_rig.hpp"

using namespace rollcall;
using namespace rollcall::test;
using watch::Kind;

namespace {

class TwinHistory {
 public:
  explicit TwinHistory(uint64_t seed) : random_(seed) {
    // Imported Services have no members.
    if (!options_.imported) service_.selector = {{"app", "db"}};
    std::vector<watch::Endpoint> bystanders;
    std::deque<std::string> names;
    for (size_t i = 0; i < 2 * zones::PartialUpdater::min_endpoints; ++i) {
      // Their names fall between those that change.
      const std::string& name = names.emplace_back(fmt::format("db-{}x{}", i % cast_size, i));
      bystanders.push_back({ip(fmt::format("10.1.{}.{}", i % 7, i / 7)), i % 5 != 0, name, "", 0, false, "north"});
    }
    for (ZoneRig* rig : {&partial_, &whole_}) {
      rig->put(Kind::service, "db", service_);
      rig->slice("bystanders", "db", bystanders);
    }
  }

  void step() {
    const WallTime now = whole_.ask.scheduler.wall_time();
    for (size_t changes = 1 + random_.below(3); changes > 0; --changes) {
      const watch::Change change = chance(2) ? slice_change() : pod_change();
      for (ZoneRig* rig : {&partial_, &whole_}) rig->publisher->apply(change, now);
    }
    // Any change to the Service itself takes a whole draft.
    whole_.publisher->apply({{Kind::service, {"n", "db"}}, service_}, now);
    for (ZoneRig* rig : {&partial_, &whole_}) rig->publisher->publish(now);
    whole_.ask.scheduler.advance(1min);
    REQUIRE(describe(partial_) == describe(whole_));
  }

 private:
  /// So few that names and addresses often collide.
  static constexpr size_t cast_size = 8;

  bool chance(size_t one_in) { return random_.below(one_in) == 0; }
  std::string any_host() { return fmt::format("db-{}", random_.below(cast_size)); }
  /// A Job's pod is named after its hostname, with a suffix.
  std::string any_pod() { return any_host() + (chance(2) ? "" : chance(2) ? "-bcdfg" : "-hjklm"); }
  std::string host_of(const std::string& pod) { return chance(10) ? any_host() : pod.substr(0, pod.find('-', 3)); }
  Address any_address() { return ip(fmt::format("10.0.0.{}", random_.below(cast_size))); }
  std::string any_uid(const std::string& pod) { return fmt::format("{}/{}", pod, random_.below(2)); }

  watch::Change slice_change() {
    const watch::Ref ref{Kind::endpoint_slice, {"n", std::to_string(random_.below(4))}};
    if (chance(5)) return {ref, watch::Gone{}};
    watch::EndpointSlice slice{"db", {{"db", watch::Protocol::tcp, chance(8) ? uint16_t{1} : uint16_t{3306}}}};
    slice.version = ++version_;
    for (size_t count = random_.below(4); count > 0; --count) {
      const std::string pod = chance(6) ? "" : any_pod();
      const std::string hostname = chance(4) ? "" : host_of(pod);
      const watch::UidDigest uid = pod.empty() ? 0 : watch::digest_uid(any_uid(pod));
      slice.endpoints.push_back(
          {any_address(), !chance(3), hostname, pod, uid, chance(4), chance(2) ? "east" : "west"});
    }
    return {ref, std::move(slice)};
  }

  watch::Change pod_change() {
    const std::string name = any_pod();
    const watch::Ref ref{Kind::pod, {"n", name}};
    if (chance(3)) return {ref, watch::Gone{chance(4)}};
    watch::Pod pod{{.uid = any_uid(name),
                    .labels = {{"app", chance(8) ? "other" : "db"}, {watch::label::job_index, name.substr(3, 1)}}},
                   host_of(name),
                   "db"};
    if (!chance(6)) pod.addresses = {any_address()};
    pod.ready = !chance(3);
    return {ref, std::move(pod)};
  }

  static Lines describe(ZoneRig& rig) {
    Lines facts{std::to_string(rig.publisher->catalog().name_count())};
    const auto add_facts = [&](const zones::ServiceRecords& records) {
      facts.push_back(std::to_string(records.endpoint_count()));
      for (const uint32_t index : records.by_address()) {
        const auto& host = records.hosts()[index];
        facts.push_back(fmt::format("{} {} {} {} {}", index, records.label(host), records.zone(host),
                                    records.address(host).to_string(), records.ports(host).front().number));
      }
      for (size_t i = 0; i < cast_size; ++i)
        facts.push_back(std::to_string(static_cast<int>(records.absence_of(fmt::format("db-{}", i)))));
    };
    rig.publisher->for_each_published(add_facts);
    const dns::Invalidation invalidation = rig.publisher->take_invalidation();
    for (size_t i = 0; i < cast_size; ++i) {
      const std::string member = fmt::format("db-{}", i);
      if (std::ranges::count(invalidation.tags, zones::tag::member("\2db\1n", member)) > 0)
        facts.push_back(member + " is invalidated");
    }
    const zones::Catalog::View external(*rig.publisher->catalog().external, 0);
    add_facts(*external.find_service("\2db\1n"));
    for (size_t i = 0; i < cast_size; ++i)
      external.for_services_at(ip(fmt::format("10.0.0.{}", i)),
                               [&](const auto& /*service*/) { facts.push_back(std::to_string(i)); });
    for (size_t i = 0; i < cast_size; ++i) facts.push_back(rig.ask(fmt::format("{}.0.0.10.in-addr.arpa PTR", i)));
    facts.push_back(rig.ask("0.0.10.in-addr.arpa PTR"));
    return facts;
  }

  Random random_;
  watch::Service service_ = ZoneRig::make_service(chance(4) ? "10.96.0.1" : "");
  zones::RecordOptions options_{.endpoint_pod_names = chance(2),
                                .pod_records = chance(4) ? watch::PodRecords::off : watch::PodRecords::on,
                                .external = true,
                                .external_headless = true,
                                .zonal = chance(2),
                                .imported = chance(3)};
  ZoneRig partial_{options_};
  ZoneRig whole_{options_};
  uint64_t version_ = 0;
};

}  // namespace

TEST_CASE("updating part of a large Service gives what a whole draft does") {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    TwinHistory history(seed);
    for (int step = 0; step < 60; ++step) {
      INFO("seed " << seed << ", step " << step);
      history.step();
    }
  }
}

TEST_CASE("a chunked set keeps what a tree would") {
  struct Item {
    std::string text;
    std::string_view name() const { return text; }
  };
  zones::ChunkedSet<Item> chunked;
  std::set<std::string> tree;
  Random random(1);
  for (int step = 0; step < 6000; ++step) {
    const std::string text = std::to_string(random.below(1000));
    REQUIRE((chunked.find(text) != nullptr) == tree.contains(text));
    if (random.below(6000) < static_cast<size_t>(step)) {
      REQUIRE(chunked.extract(text).has_value() == (tree.erase(text) > 0));
    } else if (tree.insert(text).second) {
      chunked.insert({text});
    }
  }
  Lines kept;
  chunked.for_each([&](const Item& item) { kept.push_back(item.text); });
  CHECK(kept == Lines(tree.begin(), tree.end()));
}
