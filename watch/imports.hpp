#pragma once

#include "base/log/log.hpp"
#include "watch/source.hpp"

namespace rollcall::watch {

/// Presents a cluster set's ServiceImports as Services, and the imported EndpointSlices as the slices of those Services
/// (KEP-1645). An endpoint's `locality` field then holds the ID of the cluster that exported it.
class ImportSource final : public Source {
 public:
  ImportSource(std::unique_ptr<Source> cluster, Log log) : cluster_(std::move(cluster)), log_(std::move(log)) {}

  Handle watch(const WatchSpec& spec, Observer& observer) override;
  Handle send(const ApiRequest& request, OnResult done) override { return cluster_->send(request, std::move(done)); }

 private:
  std::unique_ptr<Source> cluster_;
  Log log_;
};

}  // namespace rollcall::watch
