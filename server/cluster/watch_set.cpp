

#include "server/cluster/watch_set.hpp"

#include <future>

#include <nlohmann/json.hpp>

#include "embedded/cluster.hpp"

namespace rollcall::cluster {
namespace {

/// If releasing the Lease takes longer than this, the next holder waits for the Lease to expire.
constexpr Duration resign_timeout = 1s;

}  // namespace

WatchSet::WatchSet(const WatchSettings& settings, Publishers publishers, Duration startup_timeout,
                   const Environment& environment, dns::SubscriptionHub& subscribers, const Log& log)
    : watches_imports_(settings.imports),
      subscribers_(subscribers),
      publishers_(std::move(publishers)),
      backend_(Backend::open(settings, environment, loop_, log)),
      feed_(settings, *backend_.source, publishers_, loop_, log, [this] { after_publishing(); }),
      controllers_(*backend_.source, feed_, settings.namespaces, loop_, log) {
  if (!settings.state_dir.empty() && backend_.embedded != nullptr) {
    log.warning("state_dir is not used, since manifests are read from disk at every start");
  } else if (!settings.state_dir.empty()) {
    state_keeper_.emplace(settings, backend_.server, feed_, publishers_, loop_, log);
  }
  if (publishers_.fullest().catalog().is_ready()) give_up_waiting_after(startup_timeout);
  loop_.start("cluster");
}

WatchSet::~WatchSet() {
  const auto resigned = std::make_shared<std::promise<void>>();
  const auto done = resigned->get_future();
  loop_.post([this, resigned] { controllers_.resign([resigned] { resigned->set_value(); }); });
  done.wait_for(resign_timeout);
  loop_.stop();
}

void WatchSet::visit(std::function<void(embedded::EmbeddedCluster*, const zones::Publisher&)> visit) {
  loop_.post([this, visit = std::move(visit)] { visit(backend_.embedded, publishers_.fullest()); });
}

void WatchSet::report(watch::Json& status) const {
  const bool is_embedded = backend_.embedded != nullptr;
  for (const Feed::WatchStatus& watch : feed_.watch_statuses()) {
    constexpr std::array healths{"live", "failing", "forbidden"};
    const Duration age = watch.health == watch::Health::live ? 0s : loop_.wall_time() - watch.confirmed;
    status["watches"].push_back(
        {{"source", is_embedded ? "manifests" : backend_.server},
         {"kind",
          info(watches_imports_ && watch.kind == watch::Kind::service ? watch::Kind::service_import : watch.kind)
              .plural},
         {"namespace", watch.ns},
         {"state", healths.at(static_cast<size_t>(watch.health))},
         {"ageSeconds", whole_seconds(age)}});
  }
  for (const auto& [name, state] :
       {std::pair{"statefulset", controllers_.stateful_set_state()}, {"assist", controllers_.assist_state()}}) {
    if (state != nullptr || is_embedded)
      status["controllers"].push_back({{"name", name}, {"state", is_embedded ? "active" : state}});
  }
}

void WatchSet::activate(const Options& options) {
  if (state_keeper_) state_keeper_->take_over_folder(options.is_alone_in_state_dir);
  loop_.post([this, options] {
    controllers_.choose(options.controllers, backend_.identity, options.lifetimes);
    if (backend_.embedded != nullptr) backend_.embedded->name_lifetimes = options.lifetimes;
    publishers_ = Publishers(options.publishers);
    for (size_t i = 0; i < options.publishers.size(); ++i) options.publishers[i]->set_options(options.records[i]);
    publishers_.call(&zones::Publisher::renew_serials);
    feed_.on_batch_end();
  });
}

void WatchSet::give_up_waiting_after(Duration delay) {
  startup_timer_ = loop_.after(delay, [this] {
    gave_up_waiting_ = !feed_.has_reached_source();
    if (!is_ready()) give_up_waiting_after(1s);
  });
}

void WatchSet::after_publishing() {
  for (const auto& publisher : publishers_.all()) subscribers_.publish(publisher->take_invalidation());
  if (state_keeper_) state_keeper_->after_publishing();
  controllers_.after_publishing();
}

void WatchSet::expose(monitoring::Exposition& out, const monitoring::Labels& labels) const {
  const FeedCounters& counters = feed_.counters();
  const std::optional<WallTime> as_of = feed_.current_as_of();
  out.gauge({"rollcall_watch_age_seconds", "How old the served objects may be. 0 while every watch is live."}, labels,
            as_of ? to_seconds(loop_.wall_time() - *as_of) : 0);
  out.histogram({"rollcall_update_delay_seconds", "Time from an event to its answers."}, labels,
                counters.update_delays);
  out.histogram({"coredns_kubernetes_dns_programming_duration_seconds", "Time from a change in a pod to its answers."},
                {{"service_kind", "headless_with_selector"}}, counters.programming_delays);

  controllers_.expose(out, labels);
  const auto* embedded = backend_.embedded;
  for (const auto& [set, condition] :
       (embedded != nullptr ? embedded->rollout_conditions() : controllers_.rollout_conditions()).all()) {
    out.gauge({"rollcall_rollout_state", "1 for the state that an assisted StatefulSet is in."},
              labels + monitoring::Labels{{"set", set.to_string()}, {"state", std::string(condition)}}, 1);
  }
}

}  // namespace rollcall::cluster
