#pragma once

#include "base/log.hpp"
#include "watch/kube/http.hpp"
#include "watch/source.hpp"

namespace rollcall::watch::kube {

/// A real cluster, through its API server.
class ApiSource final : public Source {
 public:
  ApiSource(std::unique_ptr<HttpClient> client, Scheduler& scheduler, Log log)
      : client_(std::move(client)), scheduler_(scheduler), log_(std::move(log)) {}

  Handle watch(const Subscription& subscription, Observer& observer) override;

 private:
  std::unique_ptr<HttpClient> client_;
  Scheduler& scheduler_;
  Log log_;
};

}  // namespace rollcall::watch::kube
