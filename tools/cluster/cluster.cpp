#include "tools/cluster/cluster.hpp"

#include "watch/kube/api_source.hpp"
#include "watch/kube/beast_client.hpp"
#include "watch/local/local_cluster.hpp"

namespace rollcall::cluster {
namespace {

std::unique_ptr<watch::Source> open_source(const SourceSettings& settings, const Environment& environment,
                                           EventLoop& loop, const Log& log) {
  if (!settings.manifests.empty()) return std::make_unique<watch::local::LocalCluster>(settings.manifests, loop, log);
  const watch::kube::Access access = settings.access(environment);
  auto client = watch::kube::make_http_client(loop, access);
  log.info("watching the API server at {}", access.server.to_string());
  if (!access.verify) log.warning("the kubeconfig turns off verification of the API server's certificate");
  return std::make_unique<watch::kube::ApiSource>(std::move(client), loop, log);
}

}  // namespace

Cluster::Cluster(const Settings& settings, const zones::RecordOptions& options, const Environment& environment,
                 const Log& log)
    : settings_(settings),
      options_(options),
      publisher_(std::make_shared<zones::Publisher>(options)),
      source_(open_source(settings.source, environment, loop_, log)),
      feed_(settings, *source_, *publisher_, loop_, log) {
  loop_.start("cluster");
}

Cluster::~Cluster() {
  loop_.stop();
}

void Cluster::expose(monitor::Exposition& out, const monitor::Labels& labels) const {
  const FeedCounters& counters = feed_.counters();
  const std::optional<WallTime> as_of = feed_.current_as_of();
  out.gauge({"rollcall_watch_age_seconds", "How old the served objects may be. 0 while every watch is live."}, labels,
            as_of ? to_seconds(loop_.wall_time() - *as_of) : 0);
  out.gauge({"rollcall_names", "Names of Services and their endpoints."}, labels,
            static_cast<double>(catalog()->name_count()));
  out.histogram({"rollcall_update_delay_seconds", "Time from an event to its answers."}, labels,
                counters.update_delays);
  out.histogram({"coredns_kubernetes_dns_programming_duration_seconds", "Time from a change in a pod to its answers."},
                {{"service_kind", "headless_with_selector"}}, counters.programming_delays);
}

void Cluster::set_options(const zones::RecordOptions& options) {
  if (std::exchange(options_, options) == options) return;
  loop_.post([this, options] {
    publisher_->set_options(options);
    feed_.on_batch_end();
  });
}

}  // namespace rollcall::cluster
