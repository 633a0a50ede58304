#pragma once

#include "base/event_loop.hpp"
#include "tools/cluster/feed.hpp"
#include "tools/monitor/exposition.hpp"

namespace rollcall::cluster {

/// One watched cluster and its records, on a thread of its own.
class Cluster {
 public:
  /// Throws InputError for bad manifests or credentials.
  Cluster(const Settings& settings, const zones::RecordOptions& options, const Environment& environment,
          const Log& log);
  ~Cluster();

  const Settings& settings() const { return settings_; }
  const zones::RecordOptions& options() const { return options_; }
  void set_options(const zones::RecordOptions& options);

  /// May outlive the cluster, and then stays as it was.
  std::shared_ptr<const zones::Catalog> catalog() const { return {publisher_, &publisher_->catalog()}; }
  bool is_ready() const { return feed_.is_synced(); }
  void expose(monitor::Exposition& out, const monitor::Labels& labels) const;

 private:
  Settings settings_;
  zones::RecordOptions options_;
  EventLoop loop_;
  std::shared_ptr<zones::Publisher> publisher_;
  std::unique_ptr<watch::Source> source_;
  Feed feed_;
};

}  // namespace rollcall::cluster
