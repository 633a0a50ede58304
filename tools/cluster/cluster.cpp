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

void Cluster::set_options(const zones::RecordOptions& options) {
  if (std::exchange(options_, options) == options) return;
  loop_.post([this, options] {
    publisher_->set_options(options);
    feed_.on_batch_end();
  });
}

}  // namespace rollcall::cluster
